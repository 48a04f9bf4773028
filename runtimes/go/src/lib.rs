//! The source of what runs a Go subject, as files that travel inside the binary. The user's own `go` compiles them.

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../", $path)))),*]
    };
}

/// A module whose package `driver` is the program. The driver adds the files of `probe` to the package `testing`.
pub static FILES: &[(&str, &str)] = files![
    "go.mod",
    "driver/building.go",
    "driver/counting.go",
    "driver/discovery.go",
    "driver/ending.go",
    "driver/hooks.go",
    "driver/main.go",
    "driver/packages.go",
    "driver/process.go",
    "driver/profile.go",
    "driver/protocol.go",
    "driver/report.go",
    "driver/running.go",
    "driver/tidying.go",
    "probe/instruments.go",
    "probe/pace.go",
    "probe/probe.go",
    "probe/threads.go",
    "probe/window.go",
];
