//! `cluster up` and `cluster down`. All that they need besides docker, kind and helm is in this binary.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use clap::{Args, Subcommand};
use farm_proto::Digest;
use farm_runtime::{Child, CpuMeter, Scratch};
use serde_json::json;

use crate::{
    args::MachineArgs,
    cluster::{NAME, own_kubeconfig},
    exit::{Exit, Failure},
    machine::Machine,
    remote::CLUSTER,
    terminal::{self, Output},
};

macro_rules! deploy_files {
    ($($path:literal,)*) => { [$(($path, include_str!(concat!("../../../../deploy/", $path)))),*] };
}

const FILES: &[(&str, &str)] = &deploy_files![
    "Dockerfile",
    "kind.yaml",
    "chart/Chart.yaml",
    "chart/values.schema.json",
    "chart/values.yaml",
    "chart/templates/_helpers.tpl",
    "chart/templates/access.yaml",
    "chart/templates/controller.yaml",
    "chart/templates/network-policy.yaml",
    "chart/templates/nightly.yaml",
    "chart/templates/rbac.yaml",
    "chart/templates/volumes.yaml",
];

/// The chart's name for each image, and its target in the Dockerfile.
const IMAGES: [(&str, &str); 5] =
    [("farm", "farm"), ("node", "node"), ("python", "python"), ("java", "jvm"), ("builder", "builder")];

#[derive(Subcommand)]
pub enum ClusterCommand {
    /// Make the cluster if there is none, build and load the images, and install or upgrade the chart
    Up(Box<UpArgs>),
    /// Delete the cluster, with the runs that it has stored
    Down,
}

#[derive(Args)]
pub struct UpArgs {
    /// kind's configuration, in place of ours
    #[arg(long, value_name = "FILE")]
    kind_config: Option<PathBuf>,
    /// kind's node image
    #[arg(long, value_name = "IMAGE")]
    kind_image: Option<String>,
    /// For the Dockerfile (repeatable), such as DEBIAN_BASE=IMAGE
    #[arg(long = "build-arg", value_name = "NAME=VALUE")]
    build_args: Vec<String>,
    /// For the chart (repeatable), such as workers.maxPods=2
    #[arg(long = "set", value_name = "NAME=VALUE")]
    values: Vec<String>,
    #[command(flatten)]
    machine: MachineArgs,
}

pub async fn cluster(out: Output, command: ClusterCommand) -> Result<Exit, Failure> {
    let scratch = Scratch::new().map_err(Failure::farm)?;
    let tools = Tools { folder: scratch.path(), kubeconfig: own_kubeconfig()? };
    match command {
        ClusterCommand::Up(args) => {
            up(&tools, *args).await?;
            let hint = format!(
                "The cluster is up. To use it: psbt-farm run --controller {CLUSTER}\nIts kubeconfig: {}",
                tools.kubeconfig.display()
            );
            out.print(|| json!({"controller": CLUSTER, "kubeconfig": tools.kubeconfig.to_string_lossy()}), || hint)?;
        }
        ClusterCommand::Down => {
            tools.run("kind", &["delete", "cluster", "--name", NAME]).await?;
            let _ = fs::remove_file(&tools.kubeconfig);
            out.print(|| json!({}), || "The cluster is gone.")?;
        }
    }
    Ok(Exit::Well)
}

async fn up(tools: &Tools<'_>, args: UpArgs) -> Result<(), Failure> {
    let clusters = tools.run("kind", &["get", "clusters"]).await?;
    tools.run("helm", &["version", "--short"]).await?;
    let config = args.kind_config.as_deref().map(std::path::absolute).transpose().map_err(Failure::input)?;
    let machine = Machine::new(&args.machine)?;
    let node = match machine.local(&args.machine).await?.node {
        Some(node) => node,
        None => machine.cache.install_node().await.map_err(Failure::farm)?,
    };
    let tag = write_files(tools, &node.binary, &args.build_args).map_err(Failure::farm)?.short();

    if clusters.lines().any(|cluster| cluster == NAME) {
        tools.run("kind", &["export", "kubeconfig", "--name", NAME]).await?;
    } else {
        let config = config.map_or("kind.yaml".into(), |config| config.display().to_string());
        let image = args.kind_image.iter().flat_map(|image| ["--image", image]);
        tools
            .run(
                "kind",
                &["create", "cluster", "--name", NAME, "--wait", "5m", "--config", &config]
                    .into_iter()
                    .chain(image)
                    .collect::<Vec<_>>(),
            )
            .await?;
    }
    let mut values = json!({"imagePullPolicy": "Never", "allowUploads": true, "offline": args.machine.offline});
    for (value, target) in IMAGES {
        let image = format!("{NAME}-{target}:{tag}");
        terminal::say(&format!("Building and loading {image}"));
        let build_args = args.build_args.iter().flat_map(|arg| ["--build-arg", arg]);
        let build = ["build", "--quiet", "--file", "Dockerfile", "--target", target, "--tag", &image, "context"];
        tools.run("docker", &build.into_iter().chain(build_args).collect::<Vec<_>>()).await?;
        if target == "builder" {
            // It has every interpreter. This also shows a binary that needs a newer C library than the images have.
            values["runtimes"] = tools
                .run("docker", &["run", "--rm", "--network=none", &image, "interpreters"])
                .await?
                .lines()
                .collect();
        }
        tools.run("kind", &["load", "docker-image", "--name", NAME, &image]).await?;
        values["images"][value] = image.into();
    }
    fs::write(tools.folder.join("values.json"), values.to_string()).map_err(Failure::farm)?;
    terminal::say("Installing the chart");
    let install = [
        "upgrade",
        "--install",
        NAME,
        "./chart",
        "--namespace",
        NAME,
        "--create-namespace",
        "--wait",
        "--values",
        "values.json",
    ];
    tools
        .run(
            "helm",
            &install.into_iter().chain(args.values.iter().flat_map(|value| ["--set", value])).collect::<Vec<_>>(),
        )
        .await
        .map(drop)
}

/// Gives a digest of what the images are made of, so that a new binary makes the chart start new pods.
fn write_files(tools: &Tools<'_>, node: &Path, build_args: &[String]) -> io::Result<Digest> {
    let context = tools.folder.join("context");
    [&context, &tools.folder.join("chart/templates"), &tools.kubeconfig.with_file_name("")]
        .into_iter()
        .try_for_each(fs::create_dir_all)?;
    FILES.iter().try_for_each(|(path, text)| fs::write(tools.folder.join(path), text))?;
    let mut parts = build_args.to_vec();
    for (binary, name) in [(&*std::env::current_exe()?, "psbt-farm"), (node, "bitcoind")] {
        fs::copy(binary, context.join(name))?;
        parts.push(Digest::of_reader(fs::File::open(binary)?)?.hex());
    }
    Ok(Digest::of_parts(parts))
}

struct Tools<'a> {
    folder: &'a Path,
    kubeconfig: PathBuf,
}

impl Tools<'_> {
    /// What the tool printed on stdout. Its stderr is ours, and it knows of no cluster but ours.
    async fn run(&self, tool: &str, args: &[&str]) -> Result<String, Failure> {
        let (mut command, stdout) = (Command::new(tool), self.folder.join("stdout"));
        command.args(args).current_dir(self.folder).env("KUBECONFIG", &self.kubeconfig).stdin(Stdio::null());
        command.stdout(fs::File::create(&stdout).map_err(Failure::farm)?);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HELM_KUBE")) {
            command.env_remove(name);
        }
        let missing =
            |error| Failure::input(format!("cannot start {tool}: {error}; a cluster takes docker, kind and helm"));
        match Child::spawn(command, &CpuMeter::default()).map_err(missing)?.wait().await.map_err(Failure::farm)? {
            status if status.success() => fs::read_to_string(stdout).map_err(Failure::farm),
            status => Err(Failure::farm(format!("`{tool} {}` failed ({status})", args[0]))),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_whole_chart_is_in_the_binary() {
        let chart = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/chart"));
        let files = chart.into_iter().flatten().filter(|entry| entry.file_type().is_file());
        assert_eq!(files.count(), super::FILES.iter().filter(|(path, _)| path.starts_with("chart/")).count());
    }
}
