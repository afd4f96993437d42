//! Workers and coordinators that come and go.

use super::*;

impl Rig {
    /// The next coordinator, and what the worker `old` would tell it if its last barrier was `heard`.
    fn successor(&self, heard: u64) -> (Self, impl Fn(WorkerId) -> Option<Orphan>) {
        let mut next = Self::new(2, Ok(self.stored.clone()));
        next.submit(1, self.width, "a");
        let orphan = move |worker| {
            let Assignment { epoch, regions, outline, .. } = (*self.assigned.clone()?).clone();
            Some(Orphan {
                epoch,
                checkpoint: heard,
                has_lookups_loaded: true,
                worker,
                regions,
                outline,
            })
        };
        (next, orphan)
    }
}

#[test]
fn a_rescale_cuts_at_a_barrier_once_the_new_worker_has_come_and_all_are_prepared() {
    let mut rig = Rig::running(2);
    rig.submit(2, 3, "a");
    assert_eq!(rig.after(1), "");
    rig.join(7);
    assert_eq!(rig.after(1), "prepare [0, 1, 7]");
    assert_eq!(rig.after(1), "");
    let prepared = rig.prepared.as_ref().unwrap().epoch;
    assert_eq!(rig.hand_over(), "store 2, release(2), stop, assign [0, 1, 7] from 2, barrier 3");
    assert_eq!((rig.epoch, rig.control.report().generation), (prepared, None));
    rig.save_all(false);
    rig.decide();
    assert_eq!((rig.control.report().generation, rig.control.report().full_width), (Some(2), true));
}

#[test]
fn a_draining_worker_works_on_until_it_has_handed_over() {
    let mut rig = Rig::running(1);
    rig.observe(Event::Heard(0, Report::Draining));
    assert_eq!(rig.after(5), "");
    rig.join(1);
    assert_eq!(rig.decide(), "prepare [1]");
    assert!(rig.hand_over().ends_with("assign [1] from 2, barrier 3, dismiss {0}"));
}

#[test]
fn a_worker_that_goes_while_it_prepares_costs_no_pause() {
    let mut rig = Rig::running(1);
    rig.submit(2, 2, "a");
    rig.join(1);
    assert_eq!(rig.decide(), "prepare [0, 1]");
    rig.observe(Event::Left(1));
    assert_eq!(rig.decide(), "withdraw");
}

#[test]
fn a_coordinator_leaves_its_workers_running_and_the_next_adopts_them() {
    let mut rig = Rig::running(2);
    rig.observe(Event::ShutdownAsked(Workers::MayStay));
    assert_eq!(rig.after(2), "barrier 2");
    rig.save_all(false);
    assert_eq!(rig.decide(), "store 2, release(2), exit");

    let (mut next, orphan) = rig.successor(2);
    next.submit(2, 2, "a");
    next.join_with(5, orphan(1));
    next.join(6);
    assert_eq!(next.decide(), "");
    next.join_with(7, orphan(0));
    assert_eq!(next.decide(), "adopt {5, 7}, barrier 3");
    next.save_all(false);
    assert_eq!(next.decide(), "store 3, release(3)");
    assert_eq!(
        (next.control.report().generation, next.control.report().full_width),
        (Some(2), true)
    );
}

#[test]
fn workers_that_are_past_the_stored_checkpoint_start_again_where_they_are() {
    let rig = Rig::running(2);
    let (mut next, orphan) = rig.successor(2);
    next.join_with(5, orphan(1));
    next.join_with(6, orphan(0));
    assert_eq!(next.decide(), "assign [6, 5] from 1, barrier 2");
}

#[test]
fn workers_whose_output_may_not_be_out_are_not_adopted() {
    let mut rig = Rig::running(1);
    rig.after(60);
    rig.save_all(true);
    rig.decide();
    let (mut next, orphan) = rig.successor(2);
    next.join_with(5, orphan(0));
    assert_eq!(next.decide(), "assign [5] from 2 staged, barrier 3");
}

#[test]
fn a_worker_that_was_replaced_unawares_is_not_adopted() {
    let mut rig = Rig::running(1);
    let orphan = rig.successor(1).1(0);
    rig.observe(Event::Left(0));
    rig.join(1);
    assert_eq!(rig.after(1), "stop, assign [1] from 1, barrier 2");

    let (mut next, _) = rig.successor(2);
    next.join_with(5, orphan);
    assert_eq!(next.decide(), "assign [5] from 1, barrier 2");
}

#[test]
fn a_job_whose_pods_all_go_stops_at_a_last_checkpoint() {
    let mut rig = Rig::running(1);
    rig.observe(Event::ShutdownAsked(Workers::MayStay));
    assert_eq!(rig.decide(), "");
    rig.observe(Event::Heard(0, Report::Draining));
    assert_eq!(rig.after(10), "halt 2");
    rig.save_all(false);
    assert_eq!(rig.decide(), "store 2, release(2), stop, dismiss {0}, exit");
}
