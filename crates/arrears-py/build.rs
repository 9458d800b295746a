fn main() {
    // macOS wants to be told that the interpreter's symbols come later.
    pyo3_build_config::add_extension_module_link_args();
}
