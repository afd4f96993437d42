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

#[test]
fn a_restore_keeps_the_state_of_a_step_that_was_reset_since() {
    for label_in_spec in ["before", "since"] {
        let mut rig = Rig::running(1);
        let mut saved = rig.stored.clone().unwrap();
        saved.resets.insert("step".into(), "before".into());
        rig.reset("step", "since");
        rig.submit(2, 1, "a");
        rig.decide();
        rig.hand_over();
        rig.save_all(false);
        rig.decide();

        saved.snapshot.steps.get_mut("step").unwrap().watermark = 7;
        (rig.savepoint, rig.checkpoints.restore_from) = (Some(Ok(saved)), Some("old".into()));
        rig.reset("step", label_in_spec);
        rig.submit(3, 1, "a");
        rig.decide();
        rig.hand_over();
        rig.decide();
        assert_eq!(rig.assigned.unwrap().snapshot.steps["step"].watermark, 7);
    }
}

#[test]
fn a_region_without_workers_keeps_the_version_before_it_healing() {
    let mut rig = Rig::running(1);
    rig.region = "elsewhere";
    rig.submit(2, 1, "a");
    rig.observe(Event::Left(0));
    rig.join(1);
    assert_eq!(rig.after(1), "stop, assign [1] from 1, barrier 2");
}

#[test]
fn a_deleted_job_does_not_run_in_place_of_a_namesake_that_is_refused() {
    let mut rig = Rig::new(2, Ok(Rig::running(1).stored));
    rig.submit(1, 1, "a");
    rig.instance = "namesake";
    rig.observe(Event::Ordered { suspend: false });
    rig.submit(1, 1, "b");
    rig.join(0);
    assert_eq!(rig.after(600), "");
}

#[test]
fn an_edit_that_fails_on_unreleased_output_is_tried_again() {
    let mut rig = Rig::running(2);
    rig.after(60);
    rig.save_all(true);
    rig.decide();
    rig.submit(2, 1, "a");
    rig.observe(Event::Left(1));
    assert_eq!(rig.after(1), "stop, assign [0] from 2 staged, barrier 3");
    rig.fail(true);
    assert_eq!(rig.decide(), "stop, assign [0, 0] from 2 staged, barrier 3");
    rig.save_all(false);
    rig.decide();
    assert_eq!(rig.after(6), "prepare [0]");
}
