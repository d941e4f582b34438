//! `[toolsets]`

use std::collections::BTreeMap;

/// Named lists of tools, or of other toolsets.
pub type Toolsets = BTreeMap<String, Vec<String>>;
