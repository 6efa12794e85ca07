fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=farm.proto");
    tonic_prost_build::configure().compile_fds(protox::compile(["farm.proto"], ["."])?)?;
    Ok(())
}
