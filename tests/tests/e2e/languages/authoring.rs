//! Making plugins as an author does. A TypeScript or Python component is slow to build and to compile, so one for each
//! language, its tour, serves many tests.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::{env, fs};

use pihost_e2e::{Project, Pty, Run, Server, Value, binary, calls, json, lasting, or_skip, repository, say};

pub struct Plugin {
    name: String,
    dir: PathBuf,
}

impl Plugin {
    pub fn new(name: &str, language: &str) -> Self {
        let parent = lasting("languages").join(format!("{language}-{name}"));
        fs::remove_dir_all(&parent).ok();
        fs::create_dir(&parent).unwrap();
        Run::of(Project::new().command(&["plugin", "new", name, "--lang", language]).current_dir(&parent)).ok();
        Self { name: name.into(), dir: parent.join(name) }
    }

    pub fn file(&self) -> PathBuf {
        self.dir.join(format!("{}.wasm", self.name))
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::write(self.dir.join(path), text).unwrap();
    }

    /// `None` if this machine lacks the language's toolchain.
    pub fn try_build(&self) -> Option<Run> {
        // The real environment, since package managers need the user's settings. lint-sdks.sh uses the same tools.
        let cache =
            env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
        let tools = env::var_os("PIHOST_TOOLS").map_or_else(|| cache.join("pihost-dev/tools"), PathBuf::from);
        let mut command = Command::new(binary());
        command
            .args(["plugin", "build"])
            .arg(&self.dir)
            .env("PIHOST_TOOLS", tools)
            .env("CARGO_TARGET_DIR", lasting("guests"));

        // One at a time, so that no toolchain is installed twice.
        static BUILDING: Mutex<()> = Mutex::new(());
        let output = BUILDING.lock().map(|_turn| command.output()).unwrap().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let missing = stderr.split_once(" plugin needs ").map(|(_, what)| what.to_owned());
        let run = Run { code: output.status.code(), stdout, stderr };
        or_skip(missing.is_none().then_some(run), missing.as_deref().unwrap_or_default())
    }

    pub fn build(self) -> Option<Self> {
        self.try_build()?.ok();
        Some(self)
    }

    pub fn command(&self, project: &Project, arguments: &[&str]) -> Command {
        let mut command = project.command(&["--no-plugins", "--grant", &self.name, "--plugin"]);
        command.arg(self.file()).args(arguments).env("TOUR_VARIABLE", "from the test");
        // No two builds are alike, so their compiled code would pile up in the shared cache.
        command.env("XDG_CACHE_HOME", self.dir.with_file_name("cache"));
        command
    }

    pub fn tui(&self, project: &Project) -> Pty {
        Pty::start(self.command(project, &[]), 100, 40)
    }

    /// Has the model make these calls at once, and gives the results that it gets.
    #[track_caller]
    pub fn results<'a>(&self, project: &Project, batch: impl IntoIterator<Item = (&'a str, Value)>) -> Vec<String> {
        project.server.script([calls(batch), say("done")]);
        Run::of(&mut self.command(project, &["-p", "go"])).ok();
        project.server.results()
    }
}

/// The blocks of code in a language's tutorial.
pub fn tutorial_code(language: &str, fence: &str) -> Vec<String> {
    let page = fs::read_to_string(repository().join(format!("docs/plugin-{language}.md"))).unwrap();
    page.split("```").filter_map(|block| block.strip_prefix(&format!("{fence}\n"))).map(String::from).collect()
}

/// One plugin made of a language's files in `tests/guests` and all the code in its tutorial.
pub struct Tour {
    pub plugin: Plugin,
    /// The only origin that it may reach.
    pub site: Server,
    /// The class of the exceptions that it raises.
    pub exception: &'static str,
    source_file: String,
}

pub fn typescript_tour() -> Option<&'static Tour> {
    static TOUR: LazyLock<Option<Tour>> = LazyLock::new(|| {
        let import = |module: &str| format!("import {module} from './{module}.ts';\n");
        Tour::build("typescript", ("ts", "ts"), "RangeError", "src/index.ts", |modules| {
            let imports: String = modules.iter().map(|module| import(module)).collect();
            format!("{imports}export default () => {{ for (const setUp of [{}]) setUp(); }};\n", modules.join(", "))
        })
    });
    TOUR.as_ref()
}

pub fn python_tour() -> Option<&'static Tour> {
    static TOUR: LazyLock<Option<Tour>> = LazyLock::new(|| {
        let entry = |modules: &[String]| format!("import {}\n", modules.join(", "));
        Tour::build("python", ("python", "py"), "ValueError", "src/plugin.py", entry)
    });
    TOUR.as_ref()
}

impl Tour {
    fn build(
        language: &str,
        (fence, ending): (&str, &str),
        exception: &'static str,
        entry_file: &str,
        entry: impl Fn(&[String]) -> String,
    ) -> Option<Self> {
        let (plugin, site, guests) =
            (Plugin::new("tour", language), Server::start(), repository().join("tests/guests"));
        plugin.write(
            "plugin.yaml",
            &fs::read_to_string(guests.join("plugin.yaml")).unwrap().replace("ORIGIN", &site.origin),
        );

        let files = fs::read_dir(guests.join(language)).unwrap().map(|entry| entry.unwrap().path());
        let sources = files.filter(|path| path.extension().is_some_and(|found| found == ending));
        let own =
            sources.map(|path| (path.file_stem().unwrap().display().to_string(), fs::read_to_string(&path).unwrap()));
        let taught = tutorial_code(language, fence)
            .into_iter()
            .enumerate()
            .map(|(index, code)| (format!("lesson{index}"), code));
        let mut modules = Vec::new();
        for (module, code) in own.chain(taught) {
            plugin.write(&format!("src/{module}.{ending}"), &code);
            modules.push(module);
        }
        plugin.write(entry_file, &entry(&modules));

        let plugin = plugin.build()?;
        // This compiles it, before several tests would at once.
        assert_eq!(plugin.results(&Project::new(), [("hello", json!({"name": "Ada"}))]), ["Hello, Ada!"]);
        Some(Self { plugin, site, exception, source_file: format!("src/tour.{ending}") })
    }

    /// `file:line` of the line that is marked `line: MARK`.
    pub fn place(&self, mark: &str) -> String {
        let source = fs::read_to_string(self.plugin.dir.join(&self.source_file)).unwrap();
        let index = source.lines().position(|line| line.ends_with(&format!("line: {mark}"))).unwrap();
        format!("{}:{}", self.source_file, index + 1)
    }
}
