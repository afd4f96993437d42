//! The pod templates of a job. They hold neither steps nor widths.

use k8s_openapi::DeepMerge;
use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction,
    LocalObjectReference, ObjectFieldSelector, PersistentVolumeClaimVolumeSource,
    PodSecurityContext, PodSpec, PodTemplateSpec, Probe, ResourceRequirements, SeccompProfile,
    SecretKeySelector, SecurityContext, TopologySpreadConstraint, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use millrace_engine::{PORT, PROBE_PORT};

use super::{Mounts, Role, TOKEN_KEY, placement};
use crate::Settings;
use crate::job::Job;

pub const PORT_NAME: &str = "grpc";
pub const VOLUME_NAME: &str = "checkpoints";
const STATE_PATH: &str = "/var/lib/millrace";
const TOKEN_ANNOTATION: &str = "millrace.dev/token-uid";
const USER: i64 = 65532;
/// Longer than a worker's handover, and than the coordinator's last checkpoint.
const GRACE_SECONDS: i64 = 30;

/// All that the pod templates depend on.
pub struct Pods<'a> {
    pub job: &'a Job,
    pub settings: &'a Settings,
    /// Pods read the token once, so they are replaced when its Secret is.
    pub token_uid: &'a str,
    pub mounts: Mounts,
}

impl Pods<'_> {
    pub(super) fn coordinator(&self) -> PodTemplateSpec {
        let container = Container {
            resources: Some(requests("50m", "64Mi")),
            volume_mounts: Some(vec![VolumeMount {
                name: VOLUME_NAME.into(),
                mount_path: STATE_PATH.into(),
                ..VolumeMount::default()
            }]),
            ..self.container(&["coordinator", "--state", STATE_PATH])
        };
        let volume = Volume {
            name: VOLUME_NAME.into(),
            persistent_volume_claim: Some(PersistentVolumeClaimVolumeSource {
                claim_name: self.job.claim_name(),
                read_only: None,
            }),
            ..Volume::default()
        };
        self.finish(
            Role::Coordinator,
            PodSpec { volumes: Some(vec![volume]), ..self.pod(container) },
        )
    }

    pub(super) fn worker(&self, region: &str) -> PodTemplateSpec {
        let (spec, role) = (&self.job.spec, Role::Worker { region });
        let address = self.job.coordinator_address();
        let mut container =
            self.container(&["worker", "--coordinator", &address, "--region", region]);
        container.env.get_or_insert_default().extend([
            pod_field("MILLRACE_POD_IP", "status.podIP"),
            pod_field("MILLRACE_POD_NAME", "metadata.name"),
        ]);
        let own = spec.regions.get(region).and_then(|region| region.resources.clone());
        container.resources =
            own.or_else(|| spec.resources.clone()).or_else(|| Some(requests("100m", "128Mi")));
        // Only a preference: a region may be wider than its nodes are many, or lose a node.
        let spread = TopologySpreadConstraint {
            topology_key: "kubernetes.io/hostname".into(),
            max_skew: 1,
            when_unsatisfiable: "ScheduleAnyway".into(),
            label_selector: Some(role.selector(self.job)),
            match_label_keys: Some(vec!["pod-template-hash".into()]),
            ..TopologySpreadConstraint::default()
        };
        let pod = self.pod(container);
        self.finish(role, PodSpec { topology_spread_constraints: Some(vec![spread]), ..pod })
    }

    /// Merges `podTemplate` in. Labels and placement come after it, so that it cannot undo them.
    fn finish(&self, role: Role, pod: PodSpec) -> PodTemplateSpec {
        let mut template = PodTemplateSpec { metadata: None, spec: Some(pod) };
        self.mounts.add_to(&mut template, role);
        template.merge_from(self.job.pod_template.clone());
        let metadata = template.metadata.get_or_insert_default();
        metadata.labels.get_or_insert_default().extend(role.labels(self.job));
        let annotations = metadata.annotations.get_or_insert_default();
        annotations
            .extend([(TOKEN_ANNOTATION.into(), self.token_uid.into()), self.mounts.annotation()]);
        if let Some(placement) = placement::placement_of(self.job, role) {
            placement::place(template.spec.get_or_insert_default(), placement);
        }
        template
    }

    fn pod(&self, container: Container) -> PodSpec {
        let pull_secrets = &self.settings.image_pull_secrets;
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
            name: "millrace".into(),
            image: Some(self.job.spec.image.as_ref().unwrap_or(&self.settings.image).clone()),
            image_pull_policy: Some(self.settings.image_pull_policy.clone()),
            command: Some(vec!["/usr/local/bin/millrace".into()]),
            args: Some(args.iter().map(ToString::to_string).collect()),
            env: Some(vec![variable("MILLRACE_TOKEN", token)]),
            ports: Some(vec![port(PORT_NAME, PORT), port("probes", PROBE_PORT)]),
            readiness_probe: Some(probe("/ready", 2)),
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
