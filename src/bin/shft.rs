fn main() -> std::process::ExitCode {
    ctrlshft::cli::shft::main()
}
