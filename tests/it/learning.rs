//! Memory, skills and reviews.
