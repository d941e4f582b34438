//! The tools of paired machines.

use perennial_protocol::extension::Extension;

#[derive(Clone, Default)]
pub struct Nodes {}

impl Extension for Nodes {}
