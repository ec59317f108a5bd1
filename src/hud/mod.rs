//! The live local page.
