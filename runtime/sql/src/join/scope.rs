//! Finds the columns of a pair that names stand for.
//!
//! Bare names are in scope beside the qualified ones, so that they resolve as they do everywhere,
//! and are replaced once a tree is typed.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion_common::plan_err;
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::{Expr, ident};
use datafusion_sql::sqlparser::ast::{self, AccessExpr, Ident, SelectItem, visit_expressions_mut};
use datafusion_sql::sqlparser::parser::Parser;

use super::SideColumns;
use crate::error::Result;
use crate::syntax::{parse, require_shallow};
use crate::{Expression, Parameters, Scope, SqlError, suggestion, type_name};

pub(super) struct PairScope<'a> {
    pub sides: &'a [SideColumns],
    /// The qualified columns, the join's own, and the bare names.
    pub all: Scope<'a>,
    /// The qualified columns that each bare name could stand for.
    meanings: BTreeMap<String, Vec<String>>,
}

impl<'a> PairScope<'a> {
    pub fn new(
        sides: &'a [SideColumns],
        added: &Schema,
        parameters: &'a Parameters,
    ) -> Result<Self> {
        let all =
            || sides.iter().flat_map(|s| s.schema.fields().iter().map(move |field| (s, field)));
        let qualified = all().map(|(side, field)| Arc::new(side.qualified(field)));
        let mut fields = Vec::from_iter(qualified.chain(added.fields().iter().cloned()));
        let mut meanings = BTreeMap::<String, Vec<_>>::new();
        for (side, field) in all() {
            if let Some(known) = meanings.get_mut(field.name()) {
                known.push(side.qualify(field.name()));
            } else if fields.iter().all(|other| other.name() != field.name()) {
                meanings.insert(field.name().clone(), vec![side.qualify(field.name())]);
                fields.push(Arc::new(Field::new(field.name(), field.data_type().clone(), true)));
            }
        }
        Ok(Self { sides, all: Scope::new(Schema::new(fields).into(), parameters)?, meanings })
    }

    pub fn side_called(&self, name: &str) -> Result<&SideColumns> {
        self.sides.iter().find(|side| side.name == name).ok_or_else(|| {
            let hint = suggestion(name, self.sides.iter().map(|side| &*side.name));
            SqlError(format!("there is no input `{name}`{hint}"))
        })
    }

    pub fn condition(&self, text: &str) -> Result<Expr> {
        let (tree, name) = self.translate(parse(text, Parser::parse_expr)?)?;
        match self.all.finish((tree.clone(), name))?.data_type() {
            DataType::Boolean => Ok(tree.unalias_nested().data),
            other => Err(SqlError(format!(
                "this must be true or false, as `orders.customer = customers.id` is, but it is a {}",
                type_name(other)
            ))),
        }
    }

    pub fn item(&self, item: SelectItem) -> Result<Expression> {
        let (tree, name) = match item {
            SelectItem::UnnamedExpr(syntax) => self.translate(syntax)?,
            SelectItem::ExprWithAlias { expr, alias } => (self.translate(expr)?.0, alias.value),
            other => return Err(SqlError(format!("`{other}` is not supported here"))),
        };
        self.all.finish((tree, name))
    }

    /// A typed tree that reads only the columns of a pair, and its default name.
    fn translate(&self, mut syntax: ast::Expr) -> Result<(Expr, String)> {
        require_shallow(&syntax)?;
        let _ = visit_expressions_mut(&mut syntax, |node| {
            self.join_names(node);
            ControlFlow::<()>::Continue(())
        });
        let (tree, name) =
            self.all.translate(&syntax).map_err(|error| self.naming_sides(&error))?;
        let bare = self.sides.iter().find_map(|side| side.unqualify(&name));
        let name = bare.unwrap_or(&name).to_owned();
        let tree = rename(tree, |column| match self.meanings.get(column).map(Vec::as_slice) {
            None => Ok(column.to_owned()),
            Some([only]) => Ok(only.clone()),
            Some(both) => plan_err!("both inputs have `{column}`; write `{}`", both.join("` or `")),
        });
        Ok((tree?, name))
    }

    /// A side is easily misnamed, as that of `STEP.CASE` is only `CASE`.
    fn naming_sides(&self, error: &SqlError) -> SqlError {
        let names = Vec::from_iter(self.sides.iter().map(|side| &*side.name));
        SqlError(format!("{error} (this sees the columns of `{}`)", names.join("` and `")))
    }

    /// Makes one name of a side and a column at the start of a path.
    fn join_names(&self, node: &mut ast::Expr) {
        match node {
            ast::Expr::CompoundIdentifier(path) => {
                let Some(column) = self.qualified(&path[0], &path[1]) else { return };
                path.splice(..2, [column.clone()]);
                if path.len() == 1 {
                    *node = ast::Expr::Identifier(column);
                }
            }
            ast::Expr::CompoundFieldAccess { root, access_chain } => {
                if let ast::Expr::Identifier(side) = &mut **root
                    && let Some(AccessExpr::Dot(ast::Expr::Identifier(name))) = access_chain.first()
                    && let Some(column) = self.qualified(side, name)
                {
                    *side = column;
                    access_chain.remove(0);
                }
            }
            _ => {}
        }
    }

    /// `SIDE.COLUMN` as one name, if `side` names one.
    fn qualified(&self, side: &Ident, column: &Ident) -> Option<Ident> {
        let is_side = self.sides.iter().any(|known| known.name.eq_ignore_ascii_case(&side.value));
        is_side.then(|| Ident::new(format!("{}.{}", side.value, column.value)))
    }

    /// A tree that reads one side alone, as it is evaluated on that side's own rows.
    pub fn on_side(&self, side: &SideColumns, tree: Expr) -> Result<Expression> {
        let tree = rename(tree, |column| Ok(side.unqualify(column).unwrap_or(column).to_owned()))?;
        Scope::new(side.schema.clone(), self.all.parameters)?.finish((tree, "match".into()))
    }
}

fn rename(tree: Expr, name: impl Fn(&str) -> datafusion_common::Result<String>) -> Result<Expr> {
    let renamed = tree.transform_up(|node| match &node {
        Expr::Column(column) => Ok(Transformed::yes(ident(name(column.name())?))),
        _ => Ok(Transformed::no(node)),
    });
    Ok(renamed?.data)
}
