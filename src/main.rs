fn main() -> std::process::ExitCode {
    gfxstep::cli::main()
}
