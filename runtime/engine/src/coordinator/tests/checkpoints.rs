//! Checkpoints, faults and the end of a job.

use super::*;

#[test]
fn output_is_released_only_behind_its_manifest_and_before_the_next_barrier() {
    let mut rig = Rig::running(2);
    assert_eq!(rig.after(60), "barrier 2");
    rig.save_all(true);
    assert_eq!(rig.decide(), "store 2 staged, release(2)");
    assert_eq!(rig.after(600), "");
    rig.hear(0, TaskReport::Released(None));
    assert_eq!(rig.decide(), "store 2, barrier 3");
}

#[test]
fn an_idle_checkpoint_is_not_stored() {
    let mut rig = Rig::running(1);
    rig.after(60);
    rig.save_all(false);
    assert_eq!(rig.decide(), "release(2)");
}

#[test]
fn output_that_a_lost_worker_staged_goes_to_its_successor() {
    let mut rig = Rig::running(2);
    rig.after(60);
    rig.save_all(true);
    rig.decide();
    rig.observe(Event::Left(0));
    assert_eq!(rig.decide(), "stop");
    assert_eq!(rig.after(1), "assign [1, 1] from 2 staged, barrier 3");
}

#[test]
fn a_report_from_an_earlier_assignment_counts_for_nothing() {
    let mut rig = Rig::running(1);
    let old = rig.epoch;
    rig.observe(Event::Left(0));
    rig.join(1);
    rig.after(1);
    rig.epoch = old;
    rig.save_all(true);
    rig.fail(true);
    assert_eq!(rig.decide(), "");
}

#[test]
fn a_job_is_complete_only_once_its_last_output_is_out() {
    let mut rig = Rig::running(2);
    rig.hear(0, TaskReport::Exhausted);
    assert_eq!(rig.decide(), "");
    rig.hear(1, TaskReport::Exhausted);
    assert_eq!(rig.decide(), "halt 2");
    rig.save_all(true);
    rig.decide();
    assert_eq!(rig.control.report().activity, Activity::Running);
    rig.hear(0, TaskReport::Released(None));
    assert_eq!(rig.decide(), "store completed, stop");
    assert_eq!(rig.after(600), "");
}

#[test]
fn a_fatal_fault_stops_the_job_until_it_is_edited() {
    let mut rig = Rig::running(1);
    rig.fail(true);
    assert_eq!(rig.after(600), "stop");
    assert_eq!(rig.control.report().activity, Activity::Failed("why".to_owned()));
    rig.submit(2, 1, "a");
    assert_eq!(rig.decide(), "assign [0] from 1, barrier 2");
}

#[test]
fn a_shutdown_takes_a_last_checkpoint() {
    let mut rig = Rig::running(1);
    rig.observe(Event::ShutdownAsked(Workers::StopToo));
    assert_eq!(rig.decide(), "halt 2");
    rig.save_all(false);
    assert_eq!(rig.decide(), "store 2, release(2), stop, exit");
}

#[test]
fn a_suspended_job_stops_at_a_checkpoint_and_goes_on_from_it() {
    let mut rig = Rig::running(1);
    rig.observe(Event::Ordered { suspend: true });
    assert_eq!(rig.decide(), "halt 2");
    rig.save_all(false);
    assert_eq!(rig.after(600), "store 2, release(2), stop");
    assert_eq!(rig.control.report().activity, Activity::Suspended);
    rig.observe(Event::Ordered { suspend: false });
    assert_eq!(rig.decide(), "assign [0] from 2, barrier 3");
}

#[test]
fn a_last_checkpoint_that_does_not_come_is_not_waited_for() {
    let mut rig = Rig::running(1);
    rig.observe(Event::Ordered { suspend: true });
    assert_eq!(rig.decide(), "halt 2");
    assert_eq!(rig.after(20), "stop");
}

#[test]
fn a_savepoint_holds_all_that_was_read_when_it_was_asked_for() {
    let mut rig = Rig::running(1);
    assert_eq!(rig.after(60), "barrier 2");
    rig.observe(Event::SavepointAsked("now".to_owned()));
    rig.save_all(false);
    assert_eq!(rig.decide(), "release(2), barrier 3");
    rig.save_all(true);
    assert_eq!(rig.decide(), "store 3 staged, release(3)");
    rig.hear(0, TaskReport::Released(None));
    assert_eq!(rig.decide(), "store 3, save 3 as now");
}

#[test]
fn a_job_whose_checkpoints_are_lost_does_not_start_empty() {
    for (found, has_run, cause) in
        [(Err("corrupt".to_owned()), false, "corrupt"), (Ok(None), true, "holds none")]
    {
        let mut rig = Rig { has_run, ..Rig::new(1, found) };
        rig.observe(Event::Ordered { suspend: false });
        rig.submit(1, 1, "a");
        rig.join(0);
        assert_eq!(rig.after(600), "");
        assert!(
            matches!(rig.control.report().activity, Activity::Failed(why) if why.contains(cause))
        );

        (rig.savepoint, rig.checkpoints.restore_from) =
            (Rig::running(1).stored.map(Ok), Some("old".into()));
        rig.submit(2, 1, "a");
        assert_eq!([rig.decide(), rig.decide()], ["restore", "assign [0] from 1, barrier 2"]);
    }
}
