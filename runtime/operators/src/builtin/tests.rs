//! Each operator against a model that sees all rows at once, already in their order.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use arrow::compute::cast;
use arrow::datatypes::SchemaRef;
use millrace_dataflow::{BATCH_ROWS, Channel, Operator, OperatorFactory, Result, Segment, Time};
use proptest::prelude::*;

use super::*;
use crate::Order;
use crate::testing::{Cells, Feeding, Happening, Outcome, Row};
use crate::testing::{arrivals, config, history, on_time, play, schema, sorted};

const BY_TIME: Order = Order::Time { has_one_source: false };
const NUMBERS: &str = "k bigint, v bigint";

fn intake(columns: &str, order: Order) -> Intake {
    Intake { name: "input".to_owned(), schema: schema(columns), order }
}

/// The rows of all inlets in the order of time, and how many are late.
fn in_turn(history: &[Happening], inlets: usize) -> (Vec<(Row, Inlet)>, usize) {
    let (mut all, mut all_late) = (Vec::new(), 0);
    for inlet in 0..inlets {
        let (rows, late) = on_time(history, inlet);
        all.extend(rows.into_iter().map(|row| (row, inlet)));
        all_late += late;
    }
    (sorted(all), all_late)
}

/// Either that, or as they came. Rows are then never behind the watermark.
fn ordered(mut history: Vec<Happening>, inlets: usize, by_time: bool) -> Ordered {
    if by_time {
        let (rows, late) = in_turn(&history, inlets);
        return Ordered { history, order: BY_TIME, rows, late };
    }
    history.retain(|happening| !matches!(happening, Happening::Watermark(_)));
    let rows = arrivals(&history).into_iter().map(|(inlet, row, _)| (row, inlet)).collect();
    Ordered { history, order: Order::Arrival, rows, late: 0 }
}

struct Ordered {
    history: Vec<Happening>,
    order: Order,
    rows: Vec<(Row, Inlet)>,
    late: usize,
}

/// Gives an operator the rig's whole numbers as the types that its inlets have.
struct Typed<T>(T, Vec<SchemaRef>);

impl<T: OperatorFactory> OperatorFactory for Typed<T> {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Typed(self.0.open(channel)?, self.1.clone())))
    }
}

impl Operator for Typed<Box<dyn Operator>> {
    fn process(&mut self, inlet: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let columns = batch.rows.columns().iter().zip(self.1[inlet].fields());
        let columns = columns.map(|(column, field)| cast(column, field.data_type()).unwrap());
        let columns = columns.collect();
        self.0.process(inlet, batch.with_columns(Arc::clone(&self.1[inlet]), columns)?, output)
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        self.0.advance(watermark, output)
    }

    fn end_inlet(&mut self, inlet: Inlet, output: &mut Output) -> Result<()> {
        self.0.end_inlet(inlet, output)
    }

    fn output_watermark(&self, input: Time) -> Time {
        self.0.output_watermark(input)
    }

    fn checkpoint(&mut self, output: &mut Output) -> Result<Vec<Segment>> {
        self.0.checkpoint(output)
    }

    fn restore(&mut self, watermark: Time, saved: Vec<arrow::array::RecordBatch>) -> Result<()> {
        self.0.restore(watermark, saved)
    }
}

fn run(
    factory: impl OperatorFactory,
    intakes: &[Intake],
    key_columns: usize,
    history: &[Happening],
) -> Outcome {
    let feeding = Feeding { schema: schema(NUMBERS), key_columns: Some(key_columns) };
    let typed = Typed(factory, intakes.iter().map(|intake| intake.schema.clone()).collect());
    play(&typed, &vec![feeding; intakes.len()], history)
}

fn rendezvous(intakes: &[Intake], key_columns: usize, combines: bool, rows: usize) -> Rendezvous {
    let inlets = 0..intakes.len();
    let (meeting, output) = match combines {
        true => (
            Meeting::Combined(inlets.clone().map(|inlet| (inlet, 1)).collect()),
            Vec::from_iter(inlets.map(|inlet| format!("v{inlet} bigint"))).join(", "),
        ),
        false => (Meeting::Successive, [NUMBERS, "v bigint"][key_columns].to_owned()),
    };
    let (output, room) = (schema(&output), Room { rows, pauses: false });
    Rendezvous { intakes: intakes.to_vec(), key_columns, meeting, output, room }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn barrier_and_pair_match_a_naive_model(
        (inlets, room, history) in prop_oneof![(Just(2), 1..30_usize, history(2)), (Just(3), Just(999), history(3))],
        (key_columns, combines, by_time) in (0..2_usize, any::<bool>(), any::<bool>()),
    ) {
        let Ordered { history, order, rows, late } = ordered(history, inlets, by_time);
        let (mut waiting, mut expected) = (vec![Vec::<Row>::new(); inlets], Vec::<(Time, Cells)>::new());
        let mut unmet = rows.len();
        for (row, inlet) in rows {
            waiting[inlet].push(row.clone());
            let is_partner = |other: &Row| other.1[..key_columns] == row.1[..key_columns];
            let places = waiting.iter().map(|rows| rows.iter().position(is_partner));
            if let Some(places) = places.collect::<Option<Vec<_>>>() {
                let met = Vec::from_iter(waiting.iter_mut().zip(places).map(|(rows, at)| rows.remove(at)));
                let time = met.iter().map(|(turn, _)| turn.0).max().unwrap();
                match combines {
                    true => expected.push((time, met.iter().map(|(_, cells)| cells[1]).collect())),
                    false => expected.extend(met.iter().map(|(_, cells)| (time, cells[key_columns..].to_vec()))),
                }
                unmet -= inlets;
            } else if waiting[inlet].len() > room {
                waiting[inlet].remove(0);
            }
        }

        let intakes = vec![intake(NUMBERS, order); inlets];
        let outcome = run(rendezvous(&intakes, key_columns, combines, room), &intakes, 0, &history);
        prop_assert_eq!((outcome.rows, outcome.rejected), (expected, unmet + late));
    }

    #[test]
    fn switch_and_gate_match_a_naive_model(
        history in history(2),
        control in prop_oneof![
            any::<bool>().prop_map(|starts_open| Control::Switch { starts_open }),
            (1..6_i64).prop_map(|max_unacknowledged| Control::Gate { max_unacknowledged }),
        ],
        (room, by_time) in (1..12_usize, any::<bool>()),
    ) {
        let Ordered { history, order, rows, late } = ordered(history, 2, by_time);
        let (mut credit, control_columns) = match control {
            Control::Switch { starts_open } => (i64::from(starts_open) * 999, "k boolean, v bigint"),
            Control::Gate { max_unacknowledged } => (max_unacknowledged, NUMBERS),
        };
        let (mut waiting, mut expected, mut rejected) = (VecDeque::new(), Vec::new(), late);
        for (((time, _), cells), inlet) in rows {
            match (inlet, control, cells[0]) {
                (ROWS, ..) => waiting.push_back((time, cells)),
                (_, Control::Switch { .. }, opens) => credit = opens.unwrap_or(0) * 999,
                (_, Control::Gate { .. }, Some(count)) => credit += count,
                (_, Control::Gate { .. }, None) => rejected += 1,
            }
            while credit > 0 && let Some(row) = waiting.pop_front() {
                expected.push(row);
                credit -= 1;
            }
            if waiting.len() > room {
                waiting.pop_front();
                rejected += 1;
            }
        }

        let intakes = [intake(NUMBERS, order), intake(control_columns, order)];
        let valve = Valve { intakes: intakes.clone(), control, room: Room { rows: room, pauses: false } };
        let outcome = run(valve, &intakes, 0, &history);
        prop_assert_eq!((outcome.rows, outcome.rejected), (expected, rejected + waiting.len()));
    }

    #[test]
    fn dynamic_filter_matches_a_naive_model(mut history in history(2), by_time in any::<bool>()) {
        for happening in &mut history {
            if let Happening::Rows(CONTROL, rows) = happening {
                rows.iter_mut().for_each(|(_, cells)| cells[1] = cells[1].map(|value| value % 2));
            }
        }
        let Ordered { history, order, rows, late } = ordered(history, 2, by_time);
        let (mut permitted, mut expected) = (BTreeSet::new(), Vec::new());
        for (((time, _), cells), inlet) in rows {
            match (inlet, cells[1].unwrap_or(0)) {
                (ROWS, _) if permitted.contains(&cells[0]) => expected.push((time, vec![cells[1]])),
                (ROWS, _) => {}
                (_, 0) => drop(permitted.insert(cells[0])),
                (_, _) => drop(permitted.remove(&cells[0])),
            }
        }

        let intakes = [intake(NUMBERS, order), intake("k bigint, v boolean", order)];
        let filter = DynamicFilter { intakes: intakes.clone(), key_columns: 1 };
        let outcome = run(filter, &intakes, 1, &history);
        prop_assert_eq!((outcome.sorted_rows(), outcome.rejected), (sorted(expected), late));
    }
}

#[test]
fn order_holds_across_batches_and_rows_that_have_met_are_forgotten() {
    let count = 2 * BATCH_ROWS as i64 + 5;
    let rows = |times: &dyn Fn(i64) -> Time| {
        Vec::from_iter((0..count).map(|n| ((times(n), 0), vec![Some(n), Some(n)])))
    };
    let history = [
        Happening::Rows(0, rows(&|n| 2 * n + 1)),
        Happening::Rows(1, rows(&|n| 2 * n)),
        Happening::Watermark(2 * count),
    ];
    // With room for one row, any that is taken out of turn pushes another out.
    let intakes = vec![intake(NUMBERS, BY_TIME); 2];
    let outcome = run(rendezvous(&intakes, 1, true, 1), &intakes, 0, &history);
    let expected = Vec::from_iter((0..count).map(|n| (2 * n + 1, vec![Some(n); 2])));
    assert_eq!((outcome.rows, outcome.held), (expected, 0));
}
