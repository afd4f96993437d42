//! Edits that are refused, that reset or restore, or that do not work.

use super::*;

impl Rig {
    fn signature(&self) -> Option<&str> {
        self.stored.as_ref()?.snapshot.steps["step"].signature.as_deref()
    }

    fn reset(&mut self, step: &str, label: &str) {
        self.checkpoints.resets = [(step.to_owned(), label.to_owned())].into();
    }

    fn refusal(&self) -> String {
        self.control.report().refusal.unwrap_or_default()
    }
}

#[test]
fn a_refused_edit_leaves_the_job_running() {
    let mut rig = Rig::running(1);
    rig.submit(2, 1, "b");
    assert_eq!(rig.after(30), "");
    assert!(rig.refusal().contains("`checkpoint.reset: {step: LABEL}`"));
    let report = rig.control.report();
    assert_eq!((report.activity, report.generation), (Activity::Running, Some(1)));
}

#[test]
fn an_edit_that_concerns_only_pods_interrupts_nothing() {
    let mut rig = Rig::running(1);
    rig.submit(2, 1, "a");
    assert_eq!((rig.decide(), rig.control.report().generation), (String::new(), Some(2)));
}

#[test]
fn a_label_resets_its_step_once() {
    let mut rig = Rig::running(1);
    rig.reset("stop", "one");
    rig.submit(2, 1, "b");
    assert!(rig.refusal().contains("`stop`, which is not a step"));

    rig.reset("step", "one");
    rig.submit(3, 1, "b");
    rig.decide();
    rig.hand_over();
    rig.save_all(false);
    rig.decide();
    assert_eq!(rig.signature(), Some("b"));
    rig.submit(4, 1, "c");
    assert!(rig.refusal().contains("under a new label"));
}

#[test]
fn an_edit_that_cannot_connect_is_tried_again_while_the_job_runs_on() {
    let mut rig = Rig::running(2);
    rig.submit(2, 1, "a");
    rig.decide();
    rig.finish_preparing(Err("no broker"));
    assert_eq!(rig.decide(), "withdraw");
    assert_eq!(rig.control.report().setback.as_deref(), Some("no broker"));
    assert_eq!(rig.after(6), "prepare [0]");
    rig.hand_over();
    rig.save_all(false);
    rig.decide();
    assert_eq!((rig.control.report().setback, rig.control.report().generation), (None, Some(2)));
}

#[test]
fn an_edit_that_fails_before_its_first_checkpoint_has_discarded_nothing() {
    let mut rig = Rig::running(1);
    rig.reset("step", "one");
    rig.submit(2, 1, "b");
    rig.decide();
    rig.hand_over();
    rig.fail(true);
    assert_eq!(rig.decide(), "stop, assign [0] from 2, barrier 3");
    rig.save_all(false);
    assert_eq!(rig.after(30), "store 3, release(3)");
    assert_eq!((rig.signature(), rig.control.report().generation), (Some("a"), Some(1)));
}

#[test]
fn a_restore_renews_the_incarnation_and_is_applied_once() {
    let mut rig = Rig::running(1);
    (rig.savepoint, rig.checkpoints.restore_from) =
        (rig.stored.clone().map(Ok), Some("old".into()));
    rig.submit(2, 1, "a");
    rig.decide();
    assert_eq!(rig.hand_over(), "store 2, release(2), stop, restore");
    assert_eq!(rig.decide(), "assign [0] from 2, barrier 3");
    assert_eq!(rig.assigned.as_ref().unwrap().identity.incarnation, "of-2");
    rig.save_all(false);
    rig.decide();

    rig.submit(3, 2, "a");
    rig.join(1);
    rig.decide();
    assert!(rig.hand_over().ends_with("stop, assign [0, 1] from 4, barrier 5"));
}
