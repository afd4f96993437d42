//! Lifts aggregate calls out of expressions, and makes them safe from overflow and from the width.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Field, Schema};
use datafusion_common::DFSchema;
use datafusion_expr::expr::{AggregateFunction, AggregateFunctionParams, NullTreatment};
use datafusion_expr::{AggregateUDF, Expr, ExprSchemable, cast, ident};
use datafusion_functions_aggregate::array_agg::array_agg_udaf;
use datafusion_functions_aggregate::count::count_udaf;
use datafusion_functions_aggregate::first_last::first_value_udaf;
use datafusion_functions_nested::expr_fn::array_element;
use datafusion_physical_expr::PhysicalSortExpr;
use datafusion_physical_expr::aggregate::AggregateExprBuilder;
use millrace_dataflow::{Channel, HIDDEN};

use crate::call::Function;
use crate::error::Result;
use crate::program::compile;
use crate::{Call, Expression, Pick, SqlError};

const ORDER_SENSITIVE: [&str; 4] = ["array_agg", "first_value", "last_value", "string_agg"];

/// From this many digits on, a sum of decimals could outgrow 128 bits.
const WRAPPING_PRECISION: u8 = 24;

/// The columns in which calls find each row's time and rank, if rows reach them out of order.
pub fn turn_fields() -> [Field; 2] {
    [("time", DataType::Int64), ("rank", Decimal128Type::DATA_TYPE)]
        .map(|(name, data_type)| Field::new(format!("{HIDDEN}{name}"), data_type, true))
}

pub(crate) struct Lifter {
    input: Arc<DFSchema>,
    rows_come_in_order: bool,
    pub per_row: Vec<Expression>,
    pub calls: Vec<Call>,
}

impl Lifter {
    pub fn new(input: &DFSchema, key: &[Expression], rows_come_in_order: bool) -> Result<Self> {
        let fields = input.fields().iter().map(|field| (**field).clone()).chain(turn_fields());
        let input = DFSchema::try_from(Schema::new(fields.collect::<Vec<_>>()))?;
        Ok(Self {
            input: input.into(),
            rows_come_in_order,
            per_row: key.to_vec(),
            calls: Vec::new(),
        })
    }

    /// The columns that hold the values of the calls.
    pub fn value_fields(&self) -> impl Iterator<Item = Field> {
        (0..)
            .zip(&self.calls)
            .map(|(index, call)| Field::new(value_name(index), call.value.clone(), true))
    }

    /// Gives what computes `call` from those columns.
    pub fn lift(&mut self, call: &AggregateFunction) -> Result<Expr> {
        let (name, params) = (call.func.name(), &call.params);
        let mut settings =
            params.args.iter().skip(if name.ends_with("with_weight") { 2 } else { 1 });
        let has_settings =
            name.contains("percentile") || ["nth_value", "string_agg"].contains(&name);
        if has_settings && settings.any(Expr::any_column_refs) {
            return Err(SqlError(format!("the last argument of `{name}` must be a constant")));
        }
        let with = |args| AggregateFunctionParams { args, ..params.clone() };
        let first = params.args.first().cloned().unwrap_or_default();
        let function = Some(call.func.clone());
        match (name, first.get_type(&self.input)?) {
            // Too wide to wrap, so a total that does not fit fails the cast, and its row alone.
            ("sum", integer) if integer.is_integer() => {
                let wide = cast(first, DataType::Decimal128(38, 0));
                Ok(cast(self.add(function, &with(vec![wide]))?, integer))
            }
            ("sum", DataType::Decimal128(WRAPPING_PRECISION.., scale)) => {
                let wide = cast(first, DataType::Decimal256(76, scale));
                Ok(cast(self.add(function, &with(vec![wide]))?, DataType::Decimal128(38, scale)))
            }
            ("sum", DataType::Float64) if !params.distinct => self.add(None, params),
            ("avg", DataType::Float64) if !params.distinct => {
                let count = self.add(Some(count_udaf()), params)?;
                Ok(self.add(None, params)? / cast(count, DataType::Float64))
            }
            // DataFusion's own wants its rows sorted beforehand.
            ("nth_value", _) if params.args.len() == 2 => {
                let all = self.add(Some(array_agg_udaf()), &with(vec![first]))?;
                Ok(array_element(all, cast(params.args[1].clone(), DataType::Int64)))
            }
            // Always the same one, whatever the width.
            ("any_value", _) => {
                let null_treatment = Some(NullTreatment::IgnoreNulls);
                self.add(
                    Some(first_value_udaf()),
                    &AggregateFunctionParams { null_treatment, ..params.clone() },
                )
            }
            _ => self.add(function, params),
        }
    }

    /// What a call sorts its rows by. The window's own order settles what the call leaves open.
    fn ordering(
        &self,
        function: &AggregateUDF,
        params: &AggregateFunctionParams,
    ) -> Vec<(Expr, SortOptions)> {
        let stated = params.order_by.iter().map(|sort| {
            (
                sort.expr.clone(),
                SortOptions { descending: !sort.asc, nulls_first: sort.nulls_first },
            )
        });
        let ascending = |tree| (tree, SortOptions { descending: false, nulls_first: false });
        let mut ordering: Vec<_> = stated.collect();
        if !ORDER_SENSITIVE.contains(&function.name()) {
            ordering.retain(|_| function.supports_within_group_clause());
        } else if params.distinct && ordering.is_empty() {
            ordering.push(ascending(params.args[0].clone()));
        } else if !params.distinct && (!self.rows_come_in_order || !ordering.is_empty()) {
            ordering.extend(turn_fields().map(|field| ascending(ident(field.name()))));
        }
        ordering
    }

    /// Adds a call of `function`, or of the precise sum, and gives the column of its value.
    fn add(
        &mut self,
        function: Option<Arc<AggregateUDF>>,
        params: &AggregateFunctionParams,
    ) -> Result<Expr> {
        let ordering =
            function.as_ref().map_or(Vec::new(), |function| self.ordering(function, params));
        let first = self.per_row.len();
        let sorted_by = ordering.iter().map(|(tree, _)| tree);
        for operand in params.args.iter().chain(sorted_by).chain(params.filter.as_deref()) {
            let name = format!("{HIDDEN}operand {}", self.per_row.len());
            self.per_row.push(Expression::new(operand.clone(), name, &self.input)?);
        }
        let arguments = first..first + params.args.len() + ordering.len();
        let mut call = Call {
            filter: params.filter.as_ref().map(|_| arguments.end),
            arguments,
            state: vec![DataType::Float64; 2],
            value: DataType::Float64,
            description: "precise sum".to_owned(),
            pick: None,
            function: Function::PreciseSum,
        };
        if let Some(function) = function {
            let sorts: Vec<_> = ordering.iter().map(|(_, options)| *options).collect();
            self.bind(&mut call, function, params, &sorts)?;
        }
        call.rehearse(&self.per_row).map_err(|error| {
            SqlError(format!("`{}` does not work with these arguments: {error}", call.description))
        })?;
        self.calls.push(call);
        Ok(ident(value_name(self.calls.len() - 1)))
    }

    fn bind(
        &self,
        call: &mut Call,
        function: Arc<AggregateUDF>,
        params: &AggregateFunctionParams,
        sorts: &[SortOptions],
    ) -> Result<()> {
        let ignores_nulls = params.null_treatment == Some(NullTreatment::IgnoreNulls);
        let options = [(params.distinct, " distinct"), (ignores_nulls, " ignore nulls")];
        call.description = function.name().to_owned();
        call.description
            .extend(options.into_iter().filter_map(|(is_set, text)| is_set.then_some(text)));
        call.description.extend(sorts.iter().map(|sort| format!(" {sort}").to_lowercase()));
        call.pick = match &*call.description {
            "first_value" if call.filter.is_none() => Some(Pick::First),
            "last_value" if call.filter.is_none() => Some(Pick::Back(0)),
            _ => None,
        };
        let operands = self.per_row[call.arguments.clone()].iter();
        let operands = operands.map(|operand| compile(operand, &self.input, Channel::ONLY));
        let mut operands = operands.collect::<Result<Vec<_>>>()?;
        let sorted_by = operands.split_off(params.args.len()).into_iter().zip(sorts);
        let built = AggregateExprBuilder::new(function, operands)
            .schema(self.input.inner().clone())
            .alias("call")
            .order_by(sorted_by.map(|(by, options)| PhysicalSortExpr::new(by, *options)).collect())
            .with_distinct(params.distinct)
            .with_ignore_nulls(ignores_nulls)
            .build()?;
        call.state = built.state_fields()?.iter().map(|field| field.data_type().clone()).collect();
        call.value = built.field().data_type().clone();
        call.function = Function::DataFusion(Arc::new(built));
        Ok(())
    }
}

fn value_name(call: usize) -> String {
    format!("call {call}")
}
