//! The Jobs that the controller makes. Every one passes Pod Security `restricted`.

use farm_proto::Library;
use k8s_openapi::api::batch::v1::Job;
use serde_json::{Value, json};

use crate::Settings;

pub(crate) const INSTANCE: &str = "app.kubernetes.io/instance";
pub(crate) const COMPONENT: &str = "app.kubernetes.io/component";
pub(crate) const BUILD: &str = "psbt-farm/build";
pub(crate) const BUNDLES: &str = "psbt-farm/bundles";

const USER: u32 = 65532;

fn mount(volume: &str, path: &str) -> Value {
    json!({"name": volume, "mountPath": path})
}

fn scratch(volume: &str) -> Value {
    json!({"name": volume, "emptyDir": {}})
}

impl Settings {
    /// Its `/tmp` is the volume of its own name.
    fn container(&self, name: &str, image: &str, kind: &str, args: Vec<String>, mut mounts: Vec<Value>) -> Value {
        mounts.push(mount(name, "/tmp"));
        json!({
            "name": name,
            "image": self.images.get(image).or(self.images.get("farm")),
            "imagePullPolicy": self.image_pull_policy,
            "command": ["psbt-farm"],
            "args": args,
            "resources": self.resources.get(kind),
            "volumeMounts": mounts,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        })
    }

    /// A container that talks to the controller. Only such a one mounts the token.
    fn client(&self, name: &str, image: &str, kind: &str, args: &[&str], mut mounts: Vec<Value>) -> Value {
        let link = [
            "--offline",
            "--controller",
            &self.controller_url,
            "--tls-name",
            &self.name,
            "--tls-ca",
            "/access/ca.crt",
            "--token-file",
            "/access/token",
        ];
        mounts.push(json!({"name": "access", "mountPath": "/access", "readOnly": true}));
        self.container(name, image, kind, args.iter().chain(&link).map(|arg| arg.to_string()).collect(), mounts)
    }

    /// `role` is also the name of its token.
    fn job(
        &self,
        role: &str,
        build: &str,
        bundles: String,
        before: Vec<Value>,
        main: Value,
        mut volumes: Vec<Value>,
    ) -> Job {
        volumes.extend(before.iter().chain([&main]).filter_map(|container| container["name"].as_str()).map(scratch));
        let items = json!([{"key": role, "path": "token"}, {"key": "ca.crt", "path": "ca.crt"}]);
        volumes
            .push(json!({"name": "access", "secret": {"secretName": self.name, "items": items, "defaultMode": 0o440}}));
        let labels = json!({"app.kubernetes.io/name": "psbt-farm", INSTANCE: self.name, COMPONENT: role, BUILD: build});
        let mut pod = json!({
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "securityContext": {"runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "fsGroup": USER, "seccompProfile": {"type": "RuntimeDefault"}},
            "initContainers": before,
            "containers": [main],
            "volumes": volumes,
        });
        self.placement.iter().for_each(|(member, value)| pod[member] = value.clone());
        let job = json!({
            "metadata": {"generateName": format!("{}-{role}-", self.name), "labels": labels, "annotations": {BUNDLES: bundles}},
            // The controller replaces what fails, and removes what has finished unless it is gone itself.
            "spec": {"backoffLimit": 0, "ttlSecondsAfterFinished": 300, "template": {"metadata": {"labels": labels}, "spec": pod}},
        });
        serde_json::from_value(job).expect("the settings were tried at start-up")
    }

    /// One worker with its node, and a container for each adapter. Each adapter has a volume of its own for its socket.
    pub(crate) fn worker_job(&self, build: &str, libraries: &[&Library]) -> Job {
        let digests: Vec<_> =
            libraries.iter().filter_map(|library| library.adapter()).map(|bundle| bundle.digest).collect();
        let names: Vec<_> = digests.iter().map(ToString::to_string).collect();
        let fetch: Vec<_> =
            ["fetch", "--into", "/bundles"].into_iter().chain(names.iter().map(String::as_str)).collect();
        let mut before = vec![self.client("fetch", "farm", "worker", &fetch, vec![mount("bundles", "/bundles")])];
        let (mut volumes, mut sockets) =
            (vec![scratch("bundles"), scratch("sockets")], vec![mount("sockets", "/sockets")]);
        for (index, (library, digest)) in libraries.iter().zip(&digests).enumerate() {
            let socket = format!("socket-{index}");
            let bundle = json!({"name": "bundles", "mountPath": "/bundle", "subPath": digest.hex(), "readOnly": true});
            let args = ["supervise", "/bundle", "--socket", "/socket/adapter", "--memory", "$(MEMORY)"]
                .map(String::from)
                .into();
            let words: String = library
                .key()
                .chars()
                .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' })
                .take(50)
                .collect();
            let mut adapter = self.container(
                &format!("{words}-{index}"),
                &library.language,
                "adapter",
                args,
                vec![bundle, mount(&socket, "/socket")],
            );
            adapter["env"] =
                json!([{"name": "MEMORY", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}]);
            // As a sidecar it ends when the worker does.
            adapter["restartPolicy"] = "Always".into();
            before.push(adapter);
            sockets.push(json!({"name": socket, "mountPath": format!("/sockets/{}", digest.hex()), "readOnly": true}));
            volumes.push(scratch(&socket));
        }
        let (idle, mut args) =
            (self.idle_seconds.to_string(), vec!["worker", "--jobs", "1", "--supervised", "/sockets", "--idle-exit"]);
        args.push(&idle);
        args.extend(self.runtimes.iter().flat_map(|runtime| ["--offer", runtime]));
        self.job(
            "worker",
            build,
            names.join(" "),
            before,
            self.client("worker", "farm", "worker", &args, sockets),
            volumes,
        )
    }

    /// The one pod that reaches package registries. It asks the controller what to build, so none of a client's words
    /// are in a manifest.
    pub(crate) fn builder_job(&self, build: &str, errand: &str) -> Job {
        let args = ["build", errand, "--cache-dir", "/cache/psbt-farm"];
        let mut builder = self.client("builder", "builder", "builder", &args, vec![mount("cache", "/cache")]);
        builder["env"] = self.builder_env.clone().into();
        let claimed = |claim| json!({"name": "cache", "persistentVolumeClaim": {"claimName": claim}});
        self.job(
            "builder",
            build,
            String::new(),
            Vec::new(),
            builder,
            vec![self.builder_cache.as_ref().map_or_else(|| scratch("cache"), claimed)],
        )
    }

    /// # Errors
    ///
    /// Refuses settings that no Job could be made of.
    pub fn parse(text: &[u8]) -> Result<Self, serde_json::Error> {
        use k8s_openapi::api::core::v1::{EnvVar, PodSpec, ResourceRequirements};
        let settings: Self = serde_json::from_slice(text)?;
        serde_json::from_value::<PodSpec>(settings.placement.clone().into())?;
        serde_json::from_value::<Vec<EnvVar>>(settings.builder_env.clone().into())?;
        serde_json::from_value::<Vec<ResourceRequirements>>(settings.resources.values().cloned().collect())?;
        Ok(settings)
    }
}
