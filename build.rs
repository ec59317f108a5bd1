fn main() {
    // include_dir does not notice files that are added or removed.
    println!("cargo::rerun-if-changed=modules");
    println!("cargo::rerun-if-changed=clients");
    // The limits on nesting assume the 8 MiB that Unix gives the main thread. Windows gives 1.
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|toolchain| toolchain == "msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{}", 8 << 20);
    }
    // A hook starts ctrl for each tool call. At a fixed address, the loader has no pointers to patch first.
    let has = |name, part| std::env::var(name).is_ok_and(|value| value.contains(part));
    if has("TARGET", "linux-gnu") && !has("CARGO_CFG_TARGET_FEATURE", "crt-static") {
        println!("cargo::rustc-link-arg-bin=ctrl=-no-pie");
    }
}
