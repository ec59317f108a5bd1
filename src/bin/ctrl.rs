fn main() -> std::process::ExitCode {
    ctrlshft::cli::main()
}
