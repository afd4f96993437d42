//! Takes `by` and `compute` apart into what happens per row, per group and per result.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{DFSchema, DataFusionError, ScalarValue};
use datafusion_expr::expr::AggregateFunction;
use datafusion_expr::{AggregateUDF, EmitTo, Expr, ExprSchemable, GroupsAccumulator, cast, ident};
use datafusion_functions_aggregate::count::count_udaf;
use datafusion_physical_expr::GroupsAccumulatorAdapter;
use datafusion_physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use millrace_dataflow::Channel;

use crate::contain::contain;
use crate::error::Result;
use crate::expression::simplifier;
use crate::precise_sum::PreciseSum;
use crate::program::compile;
use crate::scope::require_distinct_names;
use crate::{Expression, Scope, SqlError, TIMESTAMP, schema_of};

/// The column that holds the first instant of a result's window.
pub const WINDOW_START: &str = "window_start";

/// The column that holds the first instant after a result's window.
pub const WINDOW_END: &str = "window_end";

/// Their results would follow the order in which channels deliver, and so depend on the width.
const ORDER_SENSITIVE: [&str; 5] =
    ["array_agg", "first_value", "last_value", "nth_value", "string_agg"];

/// From this many digits on, a sum of decimals could outgrow 128 bits.
const WRAPPING_PRECISION: u8 = 24;

/// A typed `by` and `compute`.
#[derive(Clone, Debug)]
pub struct Aggregation {
    /// What is evaluated for each row: the key, then the operands of the calls.
    pub per_row: Vec<Expression>,
    /// How many of those are the key.
    pub key_columns: usize,
    /// The aggregate functions.
    pub calls: Vec<Call>,
    /// A finished group: its key, the calls' values, and the window's start and end.
    pub group: SchemaRef,
    /// The step's columns, computed from a finished group.
    pub results: Vec<Expression>,
}

/// One call of an aggregate function.
#[derive(Clone, Debug)]
pub struct Call {
    /// Where its arguments stand in [`Aggregation::per_row`].
    pub arguments: Range<usize>,
    /// Where its `filter (where ...)` stands there.
    pub filter: Option<usize>,
    /// The types of the columns that hold a partial result.
    pub state: Vec<DataType>,
    /// The function's name and whether it is `distinct`.
    pub description: String,
    function: Function,
}

#[derive(Clone, Debug)]
enum Function {
    PreciseSum,
    DataFusion(Arc<AggregateFunctionExpr>),
}

impl Call {
    /// Accumulates this call for many groups.
    pub fn accumulator(&self) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(match self.function.clone() {
            Function::PreciseSum => Box::new(PreciseSum::default()),
            Function::DataFusion(call) if call.groups_accumulator_supported() => {
                call.create_groups_accumulator()?
            }
            Function::DataFusion(call) => {
                Box::new(GroupsAccumulatorAdapter::new(move || call.create_accumulator()))
            }
        })
    }

    /// Takes one made-up row all the way, as some functions find out only then what they refuse.
    fn rehearse(&self, per_row: &[Expression]) -> Result<()> {
        let example = |operand: &Expression| match &operand.tree {
            Expr::Literal(value, _) => value.to_array(),
            _ => ScalarValue::new_default(operand.data_type())?.to_array(),
        };
        let row = per_row[self.arguments.clone()].iter().map(example);
        let row = row.collect::<Result<Vec<_>, _>>()?;
        contain(|| {
            let (mut partial, mut total) = (self.accumulator()?, self.accumulator()?);
            partial.update_batch(&row, &[0], None, 1)?;
            total.merge_batch(&partial.state(EmitTo::All)?, &[0], 1)?;
            Ok(total.evaluate(EmitTo::All).map(drop)?)
        })
    }
}

impl Scope<'_> {
    /// The aggregation that computes the select list `compute` for each `key`.
    pub fn aggregation(&self, key: &[Expression], compute: &str) -> Result<Aggregation> {
        let window = [WINDOW_START, WINDOW_END].map(|name| Field::new(name, TIMESTAMP, true));
        let mut visible = self.schema.as_arrow().fields().to_vec();
        for field in key.iter().map(|k| Field::new(k.name(), k.data_type().clone(), true)) {
            visible.push(field.into());
        }
        visible.extend(window.clone().map(Arc::new));
        let mut seen = std::collections::HashSet::new();
        visible.retain(|field| seen.insert(field.name().clone()));
        let scope = Scope::new(Arc::new(Schema::new(visible)), self.parameters)?;

        let mut splitter = Splitter {
            input: &self.schema,
            visible: &scope.schema,
            key,
            per_row: key.to_vec(),
            calls: Vec::new(),
            group: schema_of(key).fields().iter().map(|field| (**field).clone()).collect(),
        };
        let computed = scope.translate_list(compute)?.into_iter();
        let computed = computed.map(|(tree, name)| Ok((splitter.split(tree)?, name)));
        let computed = computed.collect::<Result<Vec<_>>>()?;
        let Splitter { per_row, calls, mut group, .. } = splitter;

        let mut results = Expression::columns(&schema_of(key));
        results.extend(window.iter().map(Expression::column));
        require_distinct_names(&results)?;
        group.extend(window);
        let group = Arc::new(Schema::new(group));
        let group_schema = Arc::new(DFSchema::try_from(group.clone())?);
        for (index, (tree, name)) in computed.into_iter().enumerate() {
            results.insert(key.len() + index, Expression::new(tree, name, &group_schema)?);
        }
        require_distinct_names(&results)?;
        Ok(Aggregation { per_row, key_columns: key.len(), calls, group, results })
    }
}

/// Lifts the aggregate calls out of result expressions.
struct Splitter<'a> {
    input: &'a Arc<DFSchema>,
    visible: &'a Arc<DFSchema>,
    key: &'a [Expression],
    per_row: Vec<Expression>,
    calls: Vec<Call>,
    group: Vec<Field>,
}

impl Splitter<'_> {
    /// Rewrites `tree` to read a finished group.
    fn split(&mut self, tree: Expr) -> Result<Expr> {
        let rewritten = tree.unalias_nested().data.transform_down(|node| {
            Ok(match self.lift(&node).map_err(|error| DataFusionError::Plan(error.0))? {
                Some(lifted) => Transformed::new(lifted, true, TreeNodeRecursion::Jump),
                None => Transformed::no(node),
            })
        });
        Ok(rewritten?.data)
    }

    fn lift(&mut self, node: &Expr) -> Result<Option<Expr>> {
        if let Expr::AggregateFunction(call) = node {
            return self.lift_call(call).map(Some);
        }
        let simplified = simplifier(self.visible).simplify(node.clone()).ok();
        if let Some(key) = self.key.iter().find(|key| Some(&key.tree) == simplified.as_ref()) {
            return Ok(Some(ident(key.name())));
        }
        let Expr::Column(column) = node else { return Ok(None) };
        let name = column.name();
        let is_hidden = self.input.has_column_with_unqualified_name(name);
        let is_key = !is_hidden && self.key.iter().any(|key| key.name() == name);
        if is_key || [WINDOW_START, WINDOW_END].contains(&name) {
            return Ok(None);
        }
        Err(SqlError(format!(
            "`{name}` has a value for each row, not one for the group; add it to `by`, or put it \
             in an aggregate such as `max({name})`"
        )))
    }

    fn lift_call(&mut self, call: &AggregateFunction) -> Result<Expr> {
        let (name, params) = (call.func.name(), &call.params);
        // For `within group (order by x)`, DataFusion has made `x` the first argument already.
        let is_percentile =
            call.func.supports_within_group_clause() && params.order_by.iter().all(|sort| sort.asc);
        if ORDER_SENSITIVE.contains(&name) || !(params.order_by.is_empty() || is_percentile) {
            return Err(SqlError(format!(
                "`{name}` depends on the order of rows here, which is not supported"
            )));
        }
        let arguments = &params.args[..];
        let mut settings = arguments.iter().skip(if name.ends_with("with_weight") { 2 } else { 1 });
        if name.contains("percentile") && settings.any(Expr::any_column_refs) {
            return Err(SqlError(format!("the percentile of `{name}` must be a constant")));
        }
        let operand = arguments.first().and_then(|first| first.get_type(self.visible).ok());
        let mut add = |function: Option<Arc<AggregateUDF>>, arguments: &[Expr]| {
            self.add_call(function, arguments, params.distinct, params.filter.as_deref())
        };
        match (name, operand) {
            // Too wide to wrap, so a total that does not fit fails the cast, and its row alone.
            ("sum", Some(integer)) if integer.is_integer() => {
                let wide = cast(arguments[0].clone(), DataType::Decimal128(38, 0));
                Ok(cast(add(Some(call.func.clone()), &[wide])?, integer))
            }
            ("sum", Some(DataType::Decimal128(WRAPPING_PRECISION.., scale))) => {
                let wide = cast(arguments[0].clone(), DataType::Decimal256(76, scale));
                Ok(cast(add(Some(call.func.clone()), &[wide])?, DataType::Decimal128(38, scale)))
            }
            ("sum", Some(DataType::Float64)) if !params.distinct => add(None, arguments),
            ("avg", Some(DataType::Float64)) if !params.distinct => {
                let count = add(Some(count_udaf()), arguments)?;
                Ok(add(None, arguments)? / cast(count, DataType::Float64))
            }
            _ => add(Some(call.func.clone()), arguments),
        }
    }

    /// Adds a call of `function`, or of the precise sum, and gives the column of its value.
    fn add_call(
        &mut self,
        function: Option<Arc<AggregateUDF>>,
        arguments: &[Expr],
        distinct: bool,
        filter: Option<&Expr>,
    ) -> Result<Expr> {
        let first = self.per_row.len();
        for operand in arguments.iter().chain(filter) {
            let name = format!("operand {}", self.per_row.len());
            self.per_row.push(Expression::new(operand.clone(), name, self.input)?);
        }
        let arguments = first..first + arguments.len();
        let filter = filter.map(|_| arguments.end);
        let column = format!("call {}", self.calls.len());
        let (description, function, state, value) = match function {
            None => {
                let state = vec![DataType::Float64; 2];
                ("precise sum".to_owned(), Function::PreciseSum, state, DataType::Float64)
            }
            Some(function) => {
                let description =
                    function.name().to_owned() + if distinct { " distinct" } else { "" };
                let operands = self.per_row[arguments.clone()].iter();
                let operands = operands.map(|operand| compile(operand, self.input, Channel::ONLY));
                let call = AggregateExprBuilder::new(function, operands.collect::<Result<_>>()?)
                    .schema(self.input.inner().clone())
                    .alias(&column)
                    .with_distinct(distinct)
                    .build()?;
                let state = call.state_fields()?.iter().map(|f| f.data_type().clone()).collect();
                let value = call.field().data_type().clone();
                (description, Function::DataFusion(Arc::new(call)), state, value)
            }
        };
        let call = Call { arguments, filter, state, description, function };
        call.rehearse(&self.per_row).map_err(|error| {
            SqlError(format!("`{}` does not work with these arguments: {error}", call.description))
        })?;
        self.calls.push(call);
        self.group.push(Field::new(&column, value, true));
        Ok(ident(column))
    }
}

/// Expressions and their types, as they stand in a signature.
pub fn describe_all(expressions: &[Expression]) -> String {
    let described = expressions.iter().map(|e| format!("{e} {}", crate::type_name(e.data_type())));
    described.collect::<Vec<_>>().join(", ")
}
