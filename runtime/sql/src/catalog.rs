//! The functions that SQL can call.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::DataType;
use datafusion_common::config::ConfigOptions;
use datafusion_common::{Result, TableReference, plan_err};
use datafusion_expr::planner::{ContextProvider, ExprPlanner, TypePlanner};
use datafusion_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, TableSource, WindowUDF};
use datafusion_functions::{core, datetime, unicode};
use datafusion_functions_aggregate::planner::AggregateFunctionPlanner;
use datafusion_functions_nested::planner::{FieldAccessPlanner, NestedFunctionPlanner};
use datafusion_sql::planner::{ParserOptions, SqlToRel};

use crate::ambient::Ambient;
use crate::types::Spellings;
use crate::{functions, json};

/// Other engines' names for functions, and DataFusion's.
const ALIASES: &[(&str, &str)] =
    &[("regexp_matches", "regexp_like"), ("string_split", "string_to_array")];

static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::new);

/// Translates syntax trees into DataFusion's expressions.
pub(crate) fn translator() -> SqlToRel<'static, Catalog> {
    let options = ParserOptions::new()
        .with_enable_ident_normalization(false)
        .with_map_string_types_to_utf8view(false);
    SqlToRel::new_with_options(&CATALOG, options)
}

/// Whether the function called `name` has a lambda among its arguments.
pub(crate) fn takes_lambda(name: &str) -> bool {
    CATALOG.get_higher_order_meta(name).is_some()
}

pub(crate) struct Catalog {
    scalars: HashMap<String, Arc<ScalarUDF>>,
    higher_order: HashMap<String, Arc<HigherOrderUDF>>,
    aggregates: HashMap<String, Arc<AggregateUDF>>,
    planners: Vec<Arc<dyn ExprPlanner>>,
    options: ConfigOptions,
}

impl Catalog {
    fn new() -> Self {
        // Ours come last, to replace the clocks that DataFusion stops at planning.
        let scalars = (datafusion_functions::all_default_functions().into_iter())
            .chain(datafusion_functions_nested::all_default_nested_functions())
            .chain(Ambient::functions())
            .chain(functions::all())
            .chain(json::functions());
        let mut scalars = by_name(scalars, |f| (f.name(), f.aliases()));
        for &(alias, name) in ALIASES {
            scalars.insert(alias.to_owned(), scalars[name].clone());
        }
        let higher_order = datafusion_functions_nested::all_default_higher_order_functions();
        let aggregates = datafusion_functions_aggregate::all_default_aggregate_functions();
        Self {
            scalars,
            higher_order: by_name(higher_order, |f| (f.name(), f.aliases())),
            aggregates: by_name(aggregates, |f| (f.name(), f.aliases())),
            planners: vec![
                Arc::new(json::JsonPlanner),
                Arc::new(functions::MapPlanner),
                Arc::new(core::planner::CoreFunctionPlanner::default()),
                Arc::new(NestedFunctionPlanner),
                Arc::new(FieldAccessPlanner),
                Arc::new(datetime::planner::DatetimeFunctionPlanner),
                Arc::new(unicode::planner::UnicodeFunctionPlanner),
                Arc::new(AggregateFunctionPlanner),
            ],
            options: ConfigOptions::default(),
        }
    }
}

fn by_name<F>(
    functions: impl IntoIterator<Item = Arc<F>>,
    names: fn(&F) -> (&str, &[String]),
) -> HashMap<String, Arc<F>> {
    let mut index = HashMap::new();
    for function in functions {
        let (name, aliases) = names(&function);
        for name in aliases.iter().map(String::as_str).chain([name]) {
            index.insert(name.to_owned(), function.clone());
        }
    }
    index
}

impl ContextProvider for Catalog {
    fn get_table_source(&self, _: TableReference) -> Result<Arc<dyn TableSource>> {
        plan_err!("an expression cannot read a table")
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(Spellings))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.scalars.get(&name.to_lowercase()).cloned()
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        self.higher_order.get(&name.to_lowercase()).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.aggregates.get(&name.to_lowercase()).cloned()
    }

    fn get_window_meta(&self, _: &str) -> Option<Arc<WindowUDF>> {
        None
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        &self.options
    }

    fn udf_names(&self) -> Vec<String> {
        self.scalars.keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        self.higher_order.keys().cloned().collect()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.aggregates.keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}
