//! The operation `join`.

use millrace_crds as spec;

use super::Site;
use crate::error::{At, Result};

pub(super) fn add(_: &mut Site, _: &spec::Join, at: &At) -> Result<()> {
    Err(at.error("this is not supported"))
}
