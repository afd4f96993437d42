# One line of the operations table each: the steps between a source and a sink that discards.
#
# The source `a` gives one row for each millisecond of event time: `seq`, the key `k`, a number `v`,
# a short `text` and the time `at`. A line that reads `b` gets a second source of the same rows. One
# that names `k` is also run with more keys, and one that names `$(size)` with a larger size.
#
# Joins by time match on `seq`, so that their output does not grow with the window.

source alone: []
filter: [filter: v % 2 = 0]
select: [select: "seq, v * 2 as twice, upper(text) as loud"]
select with lag: [select: "v - lag(v) over (partition by k) as change"]
select with a running sum: [select: "sum(v) over (partition by k) as total"]
unnest: [unnest: "string_to_array(text, ' ') as word"]
split:
  - {name: is, split: {cases: [{name: low, when: v < 500}], otherwise: high}}
  - {from: [is.low, is.high], select: v}
sample: [sample: 0.1]
throttle: [throttle: 1000000000/s]
delay: [delay: $(size)ms]
dedupe: [dedupe: {by: k, within: $(size)s}]
punctuate: [punctuate: {when: v = 0}]
queue: [{queue: {size: $(size)000}, select: v}]
routing by key: [{region: other, routing: key, routingKey: k, select: v}]
low-latency region: [{region: quick, select: v}]

aggregate, no window: [aggregate: {by: k, compute: &sums "count(*) as n, max(v) as top"}]
aggregate, tumbling time: [aggregate: {window: {tumbling: $(size)s}, by: k, compute: *sums}]
aggregate, early results:
  - aggregate: {window: {tumbling: $(size)s, emitEvery: 5s}, by: k, compute: *sums}
aggregate, distinct:
  - aggregate: {window: {tumbling: $(size)s}, by: k, compute: count(distinct v) as n}
aggregate, sliding time:
  - aggregate: {window: {sliding: $(size)s, every: 2s}, by: k, compute: *sums}
aggregate, sliding time by row: [aggregate: {window: {sliding: $(size)s}, by: k, compute: *sums}]
aggregate, session: [aggregate: {window: {session: $(size)00ms}, by: k, compute: *sums}]
aggregate, tumbling rows: [aggregate: {window: {tumbling: $(size) rows}, by: k, compute: *sums}]
aggregate, sliding rows: [aggregate: {window: {sliding: $(size) rows}, by: k, compute: *sums}]
aggregate, tumbling delta:
  - aggregate: {window: {tumbling: "delta(seq, $(size)000)"}, by: k, compute: *sums}
aggregate, sliding delta:
  - aggregate: {window: {sliding: "delta(seq, $(size)000)"}, by: k, compute: *sums}
aggregate, punctuation:
  - punctuate: {when: seq % ($size * 1000) = 0}
  - aggregate: {window: {tumbling: punctuation}, by: k, compute: *sums}

sort: [sort: {window: {tumbling: $(size)s}, by: k, order: v}]
sort, top ten: [sort: {window: {tumbling: $(size)s}, order: v desc, limit: 10}]
sort, rows: [sort: {window: {tumbling: $(size) rows}, by: k, order: v}]

join, window:
  - from: [a, b]
    join: {match: a.seq = b.seq, window: {tumbling: $(size)s}, select: &both "a.v, b.text"}
join, within: [{from: [a, b], join: {match: a.seq = b.seq, within: $(size)s, select: *both}}]
join, within, full outer:
  - {from: [a, b], join: {match: a.seq = 2 * b.seq, kind: full, within: $(size)s, select: *both}}
join, forever: [{from: [a, b], join: {match: a.seq = b.seq, within: forever, select: *both}}]
join, last: [{from: [a, b], join: {match: a.k = b.k, last: 1 row, select: *both}}]
join, table: [{from: [a, b], join: {match: a.k = b.k, table: {}, select: *both}}]

barrier: [{from: [a, b], operator: {name: barrier, with: {by: k}}}]
pair: [{from: [a, b], operator: {name: pair}}]
gate: [{from: [a, b], operator: {name: gate, with: {maxUnacknowledged: $(size)}}}]
switch:
  - {name: commands, from: [b], filter: seq % ($size * 100) = 0 or seq = $rows - 1}
  - from: [a, commands]
    operator: {name: switch, with: {openWhen: seq / ($size * 100) % 2 = 1 or seq = $rows - 1}}
dynamicFilter:
  - {from: [a, b], operator: {name: dynamicFilter, with: {by: k, deleteWhen: v < 500}}}
