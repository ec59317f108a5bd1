fn main() {
    // include_dir does not notice files that are added or removed.
    println!("cargo::rerun-if-changed=modules");
    println!("cargo::rerun-if-changed=clients");
    // The limits on nesting assume the 8 MiB that Unix gives the main thread. Windows gives 1.
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|toolchain| toolchain == "msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{}", 8 << 20);
    }
}
