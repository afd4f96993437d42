//! A typed expression with a name.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::tree_node::TreeNode;
use datafusion_common::{Column, DFSchema};
use datafusion_expr::simplify::SimplifyContext;
use datafusion_expr::{Case, Expr, ExprSchemable, cast, ident, lit};
use datafusion_optimizer::simplify_expressions::ExprSimplifier;
use millrace_dataflow::Channel;

use crate::ambient::Ambient;
use crate::error::Result;
use crate::types::canonical;
use crate::{checked, json};

/// A typed expression, with the name of the column that it gives. It reads columns by name.
#[derive(Clone, Debug, PartialEq)]
pub struct Expression {
    pub(crate) tree: Expr,
    name: String,
    data_type: DataType,
}

impl Expression {
    /// Finishes a tree whose types have been coerced.
    pub(crate) fn new(tree: Expr, name: String, schema: &Arc<DFSchema>) -> Result<Self> {
        let tree = checked::guard_constants(tree.unalias_nested().data, schema)?;
        let tree = simplifier(schema).simplify(tree)?;
        let data_type = tree.get_type(schema)?;
        let wanted = canonical(&data_type);
        Ok(Self { tree, name, data_type }.cast(wanted))
    }

    /// A column as it is.
    pub fn column(field: &Field) -> Self {
        let (name, data_type) = (field.name().clone(), field.data_type().clone());
        Self { tree: Expr::Column(Column::new_unqualified(&name)), name, data_type }
    }

    /// Every column of `schema`, as it is.
    pub fn columns(schema: &Schema) -> Vec<Self> {
        schema.fields().iter().map(|field| Self::column(field)).collect()
    }

    /// The index of the first of `conditions` that is true, or their number if none is. Those after
    /// it are not evaluated.
    pub fn first_true(conditions: Vec<Self>) -> Self {
        let number = |index: usize| Box::new(lit(index as i64));
        let none = number(conditions.len());
        let cases =
            conditions.into_iter().enumerate().map(|(i, when)| (Box::new(when.tree), number(i)));
        let tree = Expr::Case(Case::new(None, cases.collect(), Some(none)));
        Self { tree, name: "case".to_owned(), data_type: DataType::Int64 }
    }

    /// Whether the column that this expression gave, in an earlier node, holds `index`.
    pub fn has_given(&self, index: usize) -> Self {
        let tree = ident(&self.name).eq(lit(index as i64));
        Self { tree, name: self.name.clone(), data_type: DataType::Boolean }
    }

    /// The name of the column that it gives.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its values.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The same values under another name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The same values as another type. A value that does not fit fails its row.
    pub fn cast(self, data_type: DataType) -> Self {
        if data_type == self.data_type {
            return self;
        }
        let tree = cast(self.tree, data_type.clone());
        let tree = json::lower_cast(&tree, |_| Some(self.data_type)).unwrap_or(tree);
        Self { tree, data_type, name: self.name }
    }

    /// The names of the columns that it reads.
    pub fn reads(&self) -> impl Iterator<Item = &str> {
        self.tree.column_refs().into_iter().map(Column::name)
    }

    /// Whether it only passes a column on, and so cannot fail.
    pub fn is_column(&self) -> bool {
        matches!(self.tree, Expr::Column(_))
    }

    /// Whether its value depends on the row alone, and not on the clock, the channel or chance.
    pub fn is_pure(&self) -> bool {
        !self.tree.is_volatile()
    }

    /// Whether it matters in which channel it runs.
    pub fn depends_on_channel(&self) -> bool {
        let asks = |node: &Expr| Ok(Ambient::in_channel(node, Channel::ONLY).is_some());
        self.tree.exists(asks).is_ok_and(|found| found)
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tree.human_display().fmt(f)
    }
}

/// The columns that `expressions` give.
pub fn schema_of<'a>(expressions: impl IntoIterator<Item = &'a Expression>) -> SchemaRef {
    let field = |e: &Expression| Field::new(e.name(), e.data_type().clone(), true);
    Arc::new(Schema::new(expressions.into_iter().map(field).collect::<Vec<_>>()))
}

pub(crate) fn simplifier(schema: &Arc<DFSchema>) -> ExprSimplifier {
    ExprSimplifier::new(SimplifyContext::builder().with_schema(schema.clone()).build())
}
