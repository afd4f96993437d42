//! Makes a sink's output again from its source, so that a checkpoint need not hold the rows.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use bytes::Bytes;
use millrace_dataflow::{Batch, Channel, Context, Fault, Fetched, Input, Node, NodeId, Operator};
use millrace_dataflow::{Output, Partition, Plan, Port, Progress, Reader, Remark, Result};
use millrace_dataflow::{Rewriter, Source, Time, Work};
use millrace_state::{Replay, Span};

use super::{in_operator, in_step};
use crate::worker::execution::Shared;

/// How soon a replay that waits for records notices the end of its assignment.
const READ_PATIENCE: Duration = Duration::from_millis(50);

/// The way from a source to a sink, if the sink's output depends on nothing but the records.
pub struct PurePath<'a> {
    pub source_node: &'a Node,
    source: &'a dyn Source,
    /// The nodes between the two, in the order that rows pass them.
    between: Vec<&'a Node>,
    sink_node: &'a Node,
    pub rewriter: &'a dyn Rewriter,
}

impl<'a> PurePath<'a> {
    pub fn to(plan: &'a Plan, sink: NodeId) -> Option<Self> {
        let sink_node = &plan.nodes[sink];
        let Work::Sink(sink) = &sink_node.work else { return None };
        let (rewriter, mut between, mut node) = (sink.rewriter()?, Vec::new(), sink_node);
        loop {
            let [Input { node: feeder, port: Port::Rows, .. }] = node.inputs[..] else {
                return None;
            };
            node = Some(&plan.nodes[feeder]).filter(|node| node.is_pure)?;
            if let Work::Source(reading) = &node.work {
                let source = Some(&*reading.source).filter(|source| source.is_replayable())?;
                return Some(Self { source_node: node, source, between, sink_node, rewriter });
            }
            between.insert(0, node);
        }
    }

    /// The rows that reach the sink from each span.
    fn read(&self, context: &Context, spans: &[Span]) -> Result<Vec<Vec<Batch>>> {
        let partitions = spans.iter().enumerate().map(|(number, span)| Partition {
            name: span.partition.clone(),
            number,
            position: Some(span.from.clone()),
        });
        let reader = self.source.open(context, &Vec::from_iter(partitions));
        let mut reader = reader.map_err(in_step(self.source_node))?;
        let mut operators = self.open_operators()?;
        let mut missing = Vec::from_iter(spans.iter().map(|span| span.records));
        let mut batches = vec![Vec::new(); spans.len()];
        while let Some(fetched) = self.next(&mut *reader, context, spans, &missing)? {
            for (partition, batch) in wanted_runs(&fetched, &mut missing) {
                batches[partition].extend(self.pass(&mut operators, batch)?);
                reader.hold(partition, missing[partition] == 0);
            }
        }
        Ok(batches)
    }

    /// More records, unless none is missing.
    fn next(
        &self,
        reader: &mut dyn Reader,
        context: &Context,
        spans: &[Span],
        missing: &[u64],
    ) -> Result<Option<Fetched>> {
        let unfinished = || (0..missing.len()).filter(|&partition| missing[partition] > 0);
        while unfinished().next().is_some() {
            if let Some(fetched) = reader.read(READ_PATIENCE).map_err(in_step(self.source_node))? {
                return Ok(Some(fetched));
            }
            let has_ended =
                |&p: &usize| matches!(reader.progress(p), Progress::CaughtUp | Progress::Finished);
            if let Some(short) = unfinished().find(has_ended) {
                let (name, count) = (&spans[short].partition, missing[short]);
                return Err(Fault::fatal(anyhow!("{name} lacks {count} records that it had")));
            }
            context.check_running()?;
        }
        Ok(None)
    }

    fn open_operators(&self) -> Result<Vec<Box<dyn Operator>>> {
        let open = |node: &&Node| match &node.work {
            Work::Operator(factory) => factory.open(Channel::ONLY).map_err(in_operator(node)),
            Work::Source(_) | Work::Sink(_) => unreachable!("these only stand at the ends"),
        };
        self.between.iter().map(open).collect()
    }

    /// What is rejected on the way is left out: the checkpoint holds its dead letters.
    fn pass(&self, operators: &mut [Box<dyn Operator>], batch: Batch) -> Result<Vec<Batch>> {
        let mut batches = vec![batch];
        for (node, operator) in self.between.iter().zip(operators) {
            let mut output = Output::default();
            for batch in as_input_of(node, &batches)? {
                operator.process(0, batch, &mut output).map_err(in_operator(node))?;
                while std::mem::take(&mut output.has_more) {
                    operator.advance(Time::MIN, &mut output).map_err(in_operator(node))?;
                }
            }
            batches = output.batches;
        }
        as_input_of(self.sink_node, &batches)
    }
}

/// Stages the output of `replay` for the sink `id`, one span after another.
pub fn remake(shared: &Arc<Shared>, id: NodeId, writer: usize, replay: &Replay) -> Result<Bytes> {
    let path = PurePath::to(&shared.plan, id).filter(|path| path.source_node.step == replay.source);
    let remade = match path {
        Some(path) => rewrite(shared, &path, writer, replay),
        None => Err(Fault::fatal(anyhow!("its rows no longer come straight from that step"))),
    };
    remade.map_err(|fault| match fault {
        Fault::Transient(_) => fault,
        Fault::Fatal(_) => Fault::fatal(anyhow!(
            "{} rows of the last checkpoint are not written yet, and cannot be made again from \
             `{}`: {fault}; put the input and the steps back as they were until the job has run, \
             or give those rows up with `checkpoint.reset: {{{}: LABEL}}`",
            replay.digest.rows,
            replay.source,
            shared.plan.nodes[id].step,
        )),
    })
}

fn rewrite(shared: &Arc<Shared>, path: &PurePath, writer: usize, replay: &Replay) -> Result<Bytes> {
    // A channel that the source does not have, so that it shares no remark or duty with the others.
    let index = path.source_node.width + writer;
    let channel = Channel { index, width: index + 1 };
    let context = Context { channel, ..shared.context(path.source_node, index) };
    let batches = path.read(&context, &replay.spans)?;
    context.remark(Remark::Unhindered);

    let mut writer = path.rewriter.rewrite(&shared.context(path.sink_node, writer));
    for batch in batches.into_iter().flatten() {
        writer.write(&batch, &mut Vec::new())?;
    }
    match writer.stage()?.map(|finish| finish()).transpose()? {
        Some(staged) if path.rewriter.digest(&staged)? == replay.digest => Ok(staged),
        _ => Err(Fault::fatal(anyhow!("its records now give other rows"))),
    }
}

/// The rows of each run of records from one partition, as far as those are `missing`.
fn wanted_runs(fetched: &Fetched, missing: &mut [u64]) -> Vec<(usize, Batch)> {
    let Fetched { fetch, rows, failures, .. } = fetched;
    let row_of = |record| record - failures.partition_point(|failure| failure.index < record);
    let (mut runs, mut first) = (Vec::new(), 0);
    for run in fetch.lane_of.chunk_by(|one, next| one == next) {
        let partition = fetch.lane(first).partition;
        let wanted = missing[partition].min(run.len() as u64);
        missing[partition] -= wanted;
        let (start, end) = (row_of(first), row_of(first + wanted as usize));
        runs.push((partition, rows.slice(start, end - start).into()));
        first += run.len();
    }
    runs
}

/// What `node` takes of the batches of its only input.
fn as_input_of(node: &Node, batches: &[Batch]) -> Result<Vec<Batch>> {
    let (edge, mut taken) = (&node.inputs[0], Vec::new());
    for batch in batches {
        taken.push(edge.wanted(batch)?.project(&edge.columns)?);
    }
    taken.retain(|batch| !batch.is_empty());
    Ok(taken)
}
