//! Reads each document once, however many of its keys a step's expressions ask for.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::{Expr, ident};
use millrace_formats::{json_column, json_members, json_texts, json_type};

use super::access::as_access;

/// Columns that are added to a step's input, one for each constant key that is read from a `json`
/// column, which may itself be an added one. Finding a key cannot fail, so doing it early, even
/// for a branch that is not taken, changes nothing.
pub(crate) struct Members {
    /// The input's columns, and then the added ones.
    schema: SchemaRef,
    /// In order of first use, so a document comes after the one that it is a member of.
    documents: Vec<Document>,
}

struct Document {
    column: usize,
    keys: Vec<String>,
    /// The column of each key.
    members: Vec<usize>,
}

impl Members {
    pub fn new(input: SchemaRef) -> Self {
        Self { schema: input, documents: Vec::new() }
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Makes `tree` read added columns instead of documents.
    pub fn take_over(&mut self, tree: Expr) -> Result<Expr> {
        let rewritten = tree.transform_up(|node| match as_access(&node) {
            Some((Expr::Column(document), Expr::Literal(ScalarValue::Utf8(Some(key)), _))) => {
                let member = self.member(self.schema.index_of(&document.name)?, key);
                Ok(Transformed::yes(ident(self.schema.field(member).name())))
            }
            _ => Ok(Transformed::no(node)),
        })?;
        Ok(rewritten.data)
    }

    fn member(&mut self, column: usize, key: &str) -> usize {
        let known = self.documents.iter().position(|document| document.column == column);
        let document = match known {
            Some(index) => &mut self.documents[index],
            None => self.documents.push_mut(Document { column, keys: vec![], members: vec![] }),
        };
        if let Some(index) = document.keys.iter().position(|other| other == key) {
            return document.members[index];
        }
        let member = self.schema.fields().len();
        document.keys.push(key.to_owned());
        document.members.push(member);
        let field = Arc::new(Field::new(format!("\0member {member}"), json_type(), true));
        self.schema = Arc::new(Schema::new([&self.schema.fields()[..], &[field]].concat()));
        member
    }

    /// `rows` with the added columns.
    pub fn add_to(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        if self.documents.is_empty() {
            return Ok(rows.clone());
        }
        let mut columns = rows.columns().to_vec();
        columns.resize(self.schema.fields().len(), columns[0].clone());
        for Document { column, keys, members } in &self.documents {
            for (texts, &member) in
                json_members(&json_texts(&columns[*column]), keys).into_iter().zip(members)
            {
                columns[member] = json_column(texts);
            }
        }
        Ok(RecordBatch::try_new(self.schema(), columns)?)
    }
}
