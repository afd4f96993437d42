//! Takes a join's `match` apart, so that as little as possible is left to try on each pair.

use arrow::datatypes::{DataType, Schema};
use datafusion_common::ScalarValue;
use datafusion_expr::utils::{conjunction, split_conjunction_owned};
use datafusion_expr::{BinaryExpr, Expr, Operator, lit, when};

use super::{PairScope, SideColumns};
use crate::error::Result;
use crate::{Expression, Scope};

/// When the conditions on one side alone are tried.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Screening {
    /// Before a row is kept. One that does not meet them is dropped.
    Drop,
    /// Before a row is kept. One that does not meet them gets a null in its key.
    Unmatch,
    /// On each pair, as a row that does not meet them still displaces others.
    Pairs,
}

/// A join's `match`, taken apart.
#[derive(Default)]
pub struct Matching {
    /// What the rows of each side must meet to take part.
    pub filters: [Option<Expression>; 2],
    /// The key of each side. Their types are the same.
    pub keys: [Vec<Expression>; 2],
    /// How many parts of the key are equalities. The others come from [`Screening::Unmatch`].
    pub equalities: usize,
    /// What a pair with one key must meet besides.
    pub residual: Option<Expression>,
}

impl Matching {
    /// Splits a condition at each `and`.
    pub fn new(
        text: &str,
        sides: &[SideColumns; 2],
        screenings: [Screening; 2],
        job: &Scope,
    ) -> Result<Self> {
        let scope = PairScope::new(sides, &Schema::empty(), job.parameters)?;
        let (mut matching, mut own, mut residual) = (Self::default(), [vec![], vec![]], vec![]);
        for part in split_conjunction_owned(scope.condition(text)?) {
            let is_screened = |&side: &usize| screenings[side] != Screening::Pairs;
            if let Some(operands) = equated(&part, sides) {
                matching.add_to_key(operands, &scope)?;
                matching.equalities += 1;
            } else if let Some(side) = (0..2).filter(is_screened).find(|&s| sides[s].decides(&part))
            {
                own[side].push(part);
            } else {
                residual.push(part);
            }
        }
        for (side, parts) in own.into_iter().enumerate() {
            let Some(condition) = conjunction(parts) else { continue };
            if screenings[side] == Screening::Drop {
                matching.filters[side] = Some(scope.on_side(&sides[side], condition)?);
            } else {
                let mut operands = [lit(true), lit(true)];
                operands[side] =
                    when(condition, lit(true)).otherwise(lit(ScalarValue::Boolean(None)))?;
                matching.add_to_key(operands, &scope)?;
            }
        }
        let residual = conjunction(residual).map(|tree| scope.all.finish((tree, "match".into())));
        matching.residual = residual.transpose()?.map(|it| it.cast(DataType::Boolean));
        Ok(matching)
    }

    fn add_to_key(&mut self, [left, right]: [Expr; 2], scope: &PairScope) -> Result<()> {
        let left = scope.on_side(&scope.sides[0], left)?;
        self.keys[1].push(scope.on_side(&scope.sides[1], right)?.cast(left.data_type().clone()));
        self.keys[0].push(left);
        Ok(())
    }

    /// Whether the key makes the two sides' columns of this name equal.
    pub(super) fn equates(&self, column: &str) -> bool {
        let is_it = |part: &Expression| part.is_column() && part.reads().eq([column]);
        self.keys[0].iter().zip(&self.keys[1]).any(|(left, right)| is_it(left) && is_it(right))
    }
}

/// The left and the right operand of an equality between the sides.
fn equated(part: &Expr, [left, right]: &[SideColumns; 2]) -> Option<[Expr; 2]> {
    let Expr::BinaryExpr(BinaryExpr { left: a, op: Operator::Eq, right: b }) = part else {
        return None;
    };
    let mut orders = [[a, b], [b, a]].into_iter();
    let operands = orders.find(|[first, second]| left.decides(first) && right.decides(second));
    operands.map(|operands| operands.map(|operand| (**operand).clone()))
}
