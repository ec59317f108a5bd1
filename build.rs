fn main() {
    // include_dir does not notice files that are added or removed.
    println!("cargo::rerun-if-changed=modules");
    println!("cargo::rerun-if-changed=clients");
}
