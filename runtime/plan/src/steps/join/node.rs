//! The node that pairs rows. It keeps only the columns that are read after it.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use millrace_dataflow::{Flow, Inlet};
use millrace_operators::{AsOfJoin, Deletes, Join, JoinSide, LEFT, LookupJoin, Order, RIGHT};
use millrace_operators::{WindowJoin, WithinJoin};
use millrace_sql::{Expression, Matching, Program, SideColumns, describe_all};

use super::deletes::DELETE;
use super::meeting::Meeting;
use crate::draft::{Built, Demand, Junction, Names, describe, indices_of};
use crate::error::{At, Result};
use crate::steps::routing;
use crate::steps::source::TOMBSTONE;

pub(super) struct Joining {
    pub sides: [Side; 2],
    pub matching: Matching,
    pub meeting: Meeting,
    /// The hidden columns of the right side that mark deletes.
    pub deletes: Vec<&'static str>,
    pub at: At,
}

pub(super) struct Side {
    pub columns: SideColumns,
    pub is_outer: bool,
    pub order: Order,
    pub is_shuffled: bool,
}

impl Joining {
    /// The columns of a side that the residual condition or later nodes read.
    fn given_by(&self, side: Inlet, demand: &Demand) -> Names {
        let residual = self.matching.residual.iter().flat_map(Expression::reads);
        let read = demand.columns.iter().map(String::as_str).chain(residual);
        read.filter_map(|name| self.sides[side].columns.unqualify(name)).map(String::from).collect()
    }

    fn join(&self, inlets: &[SchemaRef], demand: &Demand) -> Result<Join> {
        let sides = [LEFT, RIGHT].map(|side| JoinSide {
            input: inlets[side].clone(),
            given_columns: indices_of(&inlets[side], &self.given_by(side, demand)),
            is_outer: self.sides[side].is_outer,
            order: self.sides[side].order,
        });
        let given = sides.iter().zip(&self.sides).flat_map(|(side, Side { columns, .. })| {
            side.given_columns.iter().map(|&column| columns.qualified(side.input.field(column)))
        });
        let pairs = Arc::new(Schema::new(Vec::from_iter(given)));
        let residual =
            self.matching.residual.clone().map(|it| Program::new(vec![it], pairs.clone()));
        let residual = self.at.check(residual.transpose())?;
        Ok(Join { sides, key_columns: self.matching.keys[LEFT].len(), pairs, residual })
    }

    fn signature(&self, inlets: &[SchemaRef]) -> String {
        let [left, right] = [LEFT, RIGHT].map(|side| {
            let outer = if self.sides[side].is_outer { "all of " } else { "" };
            let key = describe_all(&self.matching.keys[side][..self.matching.equalities]);
            format!("{outer}({}) by ({key})", describe(&inlets[side]))
        });
        format!("join {} of {left} and {right}", self.meeting.description())
    }
}

impl Junction for Joining {
    fn offers(&self) -> SchemaRef {
        let qualified = self.sides.iter().flat_map(|Side { columns, .. }| {
            columns.schema.fields().iter().map(|field| columns.qualified(field))
        });
        let added = self.meeting.added_columns();
        let added = added.fields().iter().map(|field| Field::clone(field));
        Arc::new(Schema::new(Vec::from_iter(qualified.chain(added))))
    }

    fn asks(&self, side: Inlet, demand: &Demand) -> Demand {
        let mut columns =
            &self.given_by(side, demand) | &routing::key_names(&self.matching.keys[side]);
        if side == RIGHT {
            columns.extend(self.deletes.iter().map(|&name| name.to_owned()));
        }
        let (passes_time, ranks) = match self.meeting {
            Meeting::AsOf { .. } => (true, true),
            Meeting::Lookup { .. } if side == RIGHT && self.sides[RIGHT].is_shuffled => {
                return Demand { columns, time: true, ranks: true };
            }
            Meeting::Lookup { .. } => (side == LEFT, side == LEFT && demand.ranks),
            Meeting::Window(_) | Meeting::Within(_) => (true, false),
        };
        Demand { columns, time: self.meeting.needs_time() || passes_time && demand.time, ranks }
    }

    fn passage(&self) -> Flow {
        self.meeting.flow()
    }

    fn assemble(&self, inlets: &[SchemaRef], demand: &Demand) -> Result<Built> {
        let (join, signature) = (self.join(inlets, demand)?, self.signature(inlets));
        let pairs = join.pairs.clone();
        Ok(match self.meeting {
            Meeting::Window(ref window) => {
                let join = WindowJoin { join, grid: window.grid.clone() };
                let output = join.output();
                Built::stateful(join, output, signature)
            }
            Meeting::Within(span) => Built::stateful(WithinJoin { join, span }, pairs, signature),
            Meeting::AsOf { recency, shares_source } => {
                Built::stateful(AsOfJoin { join, recency, shares_source }, pairs, signature)
            }
            Meeting::Lookup { recency, .. } => {
                let [tombstone, condition] =
                    [TOMBSTONE, DELETE].map(|name| inlets[RIGHT].index_of(name).ok());
                let deletes = Deletes { tombstone, condition };
                let goes_by_turns = self.sides[RIGHT].is_shuffled;
                Built::stateful(
                    LookupJoin { join, recency, deletes, goes_by_turns },
                    pairs,
                    signature,
                )
            }
        })
    }
}
