//! The pod templates of a job. They hold neither steps nor widths.

use k8s_openapi::DeepMerge;
use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction,
    LocalObjectReference, ObjectFieldSelector, PodSecurityContext, PodSpec, PodTemplateSpec, Probe,
    ResourceRequirements, SeccompProfile, SecretKeySelector, SecurityContext,
    TopologySpreadConstraint,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use millrace_engine::{PORT, PROBE_PORT};

use super::{Role, STORE_ANNOTATION, TEMPLATE_ANNOTATION, TOKEN_KEY, placement, store};
use crate::job::{Job, owns};
use crate::memory::hash;
use crate::observe::Observed;
use crate::shape::PodSettings;

pub const CONTAINER: &str = "millrace";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const PORT_NAME: &str = "grpc";
const USER: i64 = 65532;
/// Longer than a worker's handover, and than the coordinator's last checkpoint.
const GRACE_SECONDS: i64 = 30;

/// All that the pod templates depend on.
#[derive(Clone, Copy)]
pub struct Pods<'a> {
    pub job: &'a Job,
    pub settings: &'a PodSettings,
    /// Pods read the token once, so they are replaced when its Secret is.
    pub token_uid: &'a str,
    /// Whether every pod can reach the store.
    pub is_shared: bool,
}

impl<'a> Pods<'a> {
    /// There can be none until the job has its token.
    pub fn new(job: &'a Job, observed: &'a Observed, settings: &'a PodSettings) -> Option<Self> {
        let token = observed.token.as_ref().filter(|secret| owns(&job.stored, *secret))?;
        let is_shared = job.storage().is_shared(observed.claim.as_ref());
        Some(Self { job, settings, token_uid: token.metadata.uid.as_deref()?, is_shared })
    }

    /// `role` is the coordinator or its trial.
    pub(super) fn coordinator(&self, role: Role) -> PodTemplateSpec {
        let resources = Some(requests("50m", "64Mi"));
        self.finish(role, Container { resources, ..self.container(&["coordinator"]) })
    }

    pub(super) fn worker(&self, region: &str) -> PodTemplateSpec {
        let address = self.job.coordinator_address();
        let mut container =
            self.container(&["worker", "--coordinator", &address, "--region", region]);
        container.env.get_or_insert_default().push(pod_field("MILLRACE_POD_NAME", "metadata.name"));
        let own = self.settings.regions.get(region).and_then(|region| region.resources.clone());
        container.resources = own.or_else(|| Some(requests("100m", "128Mi")));
        self.finish(Role::Worker { region }, container)
    }

    /// Merges `podTemplate` in. Labels and placement come after it, so that it cannot undo them.
    fn finish(&self, role: Role, container: Container) -> PodTemplateSpec {
        let (job, settings) = (self.job.names.job(), self.settings);
        let is_worker = matches!(role, Role::Worker { .. });
        let mut pod = self.pod(container);
        if self.is_shared || !is_worker {
            store::connect(&mut pod, role, job, &settings.storage);
        }
        // Only a preference: a region may be wider than its nodes are many, or lose a node.
        pod.topology_spread_constraints = Some(vec![TopologySpreadConstraint {
            topology_key: HOSTNAME.into(),
            max_skew: 1,
            when_unsatisfiable: "ScheduleAnyway".into(),
            label_selector: Some(role.selector(job)),
            match_label_keys: Some(vec!["pod-template-hash".into()]),
            ..TopologySpreadConstraint::default()
        }]);
        let mut template = PodTemplateSpec { metadata: None, spec: Some(pod) };
        settings.mounts.add_to(&mut template, role);
        template.merge_from(settings.template.clone());

        let pod = template.spec.get_or_insert_default();
        if let Some(placement) = placement::placement_of(settings, role) {
            placement::place(pod, placement);
        }
        if let Some(origin) = settings.origin.as_ref().filter(|_| !is_worker) {
            store::connect_origin(pod, origin);
        }
        let version = hash(&(&template, role.labels(job), self.token_uid));
        let metadata = template.metadata.get_or_insert_default();
        metadata.labels.get_or_insert_default().extend(role.labels(job));
        metadata.annotations.get_or_insert_default().extend([
            (STORE_ANNOTATION.into(), settings.storage.place()),
            (TEMPLATE_ANNOTATION.into(), format!("{version:08x}")),
        ]);
        template
    }

    fn pod(&self, container: Container) -> PodSpec {
        let pull_secrets = &self.settings.image.image_pull_secrets;
        PodSpec {
            containers: vec![container],
            image_pull_secrets: (!pull_secrets.is_empty()).then(|| {
                pull_secrets
                    .iter()
                    .map(|name| LocalObjectReference { name: name.clone() })
                    .collect()
            }),
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            termination_grace_period_seconds: Some(GRACE_SECONDS),
            security_context: Some(PodSecurityContext {
                run_as_non_root: Some(true),
                run_as_user: Some(USER),
                run_as_group: Some(USER),
                fs_group: Some(USER),
                fs_group_change_policy: Some("OnRootMismatch".into()),
                seccomp_profile: Some(SeccompProfile {
                    type_: "RuntimeDefault".into(),
                    localhost_profile: None,
                }),
                ..PodSecurityContext::default()
            }),
            ..PodSpec::default()
        }
    }

    fn container(&self, args: &[&str]) -> Container {
        let token = SecretKeySelector {
            name: self.job.names.token(),
            key: TOKEN_KEY.into(),
            optional: None,
        };
        let token = EnvVarSource { secret_key_ref: Some(token), ..EnvVarSource::default() };
        Container {
            name: CONTAINER.into(),
            image: Some(self.settings.image.image.clone()),
            image_pull_policy: Some(self.settings.image.image_pull_policy.clone()),
            command: Some(vec!["/usr/local/bin/millrace".into()]),
            args: Some(args.iter().map(ToString::to_string).collect()),
            env: Some(vec![
                variable("MILLRACE_TOKEN", token),
                pod_field("MILLRACE_POD_IP", "status.podIP"),
            ]),
            ports: Some(vec![port(PORT_NAME, PORT), port("probes", PROBE_PORT)]),
            readiness_probe: Some(probe("/ready", 1)),
            liveness_probe: Some(probe("/live", 20)),
            termination_message_policy: Some("FallbackToLogsOnError".into()),
            security_context: Some(SecurityContext {
                allow_privilege_escalation: Some(false),
                read_only_root_filesystem: Some(true),
                capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
                ..SecurityContext::default()
            }),
            ..Container::default()
        }
    }
}

fn requests(cpu: &str, memory: &str) -> ResourceRequirements {
    let amounts = [("cpu", cpu), ("memory", memory)];
    ResourceRequirements {
        requests: Some(amounts.map(|(name, amount)| (name.into(), Quantity(amount.into()))).into()),
        ..ResourceRequirements::default()
    }
}

fn variable(name: &str, source: EnvVarSource) -> EnvVar {
    EnvVar { name: name.into(), value: None, value_from: Some(source) }
}

fn pod_field(name: &str, path: &str) -> EnvVar {
    let field = ObjectFieldSelector { field_path: path.into(), api_version: None };
    variable(name, EnvVarSource { field_ref: Some(field), ..EnvVarSource::default() })
}

fn port(name: &str, number: u16) -> ContainerPort {
    ContainerPort {
        name: Some(name.into()),
        container_port: number.into(),
        ..ContainerPort::default()
    }
}

fn probe(path: &str, period_seconds: i32) -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.into()),
            port: IntOrString::Int(PROBE_PORT.into()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(period_seconds),
        // A pod that is using all its CPU answers slowly.
        timeout_seconds: Some(5),
        ..Probe::default()
    }
}
