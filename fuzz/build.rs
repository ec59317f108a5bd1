//! Writes an empty table of built-in KDL files, so that every input goes through the parser.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    Ok(std::fs::write(std::path::Path::new(&std::env::var("OUT_DIR")?).join("builtin_kdl.rs"), "&[]")?)
}
