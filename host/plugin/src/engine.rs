//! Wasmtime's engine, the cache of compiled code, and the clock that interrupts guests.

mod config;

use std::cmp::Reverse;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use anyhow::{Result, ensure};
use pihost_config::Dirs;
use pihost_workspace::private_folder;
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, Linker};

use crate::bindings::{self, PluginPre};
use crate::imports::State;
use crate::package::Package;

/// How long a guest can hold the thread before keys, streams and other plugins get a turn.
const TICK: Duration = Duration::from_millis(5);

const MAX_CACHE_BYTES: u64 = 1 << 30;

pub(crate) struct Runtime {
    pub engine: Engine,
    cache: PathBuf,
    engine_key: u64,
    /// Without and with WASI. Most plugins need none, and linking it is a good part of our start-up.
    linkers: [OnceLock<Linker<State>>; 2],
    activity: Arc<Activity>,
    ticker: Thread,
}

#[derive(Default)]
struct Activity {
    calls: AtomicUsize,
    recent: AtomicBool,
}

/// Keeps the epoch ticking.
pub(crate) struct Ticking<'a>(&'a Activity);

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Proves that `package` can be linked, and only then caches its code. `announce` is called if that takes a compile.
pub fn precompile(package: &Package, dirs: &Dirs, announce: impl FnOnce()) -> Result<()> {
    let runtime = Runtime::new(&dirs.code_cache())?;
    if let Some(component) = runtime.cached(package) {
        return runtime.link(&component).map(drop);
    }
    announce();
    let component = runtime.compile(package)?;
    runtime.link(&component)?;
    // If it cannot be cached, the user is told when it loads.
    let _ = runtime.take_turn(package).and_then(|_turn| runtime.save(package, &component));
    Ok(())
}

impl Runtime {
    pub fn new(cache: &Path) -> Result<Self> {
        let engine = Engine::new(&config::config())?;
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        let activity = Arc::<Activity>::default();
        let (ticked, watched) = (engine.clone(), activity.clone());
        let ticker = thread::Builder::new().name("epoch".into()).spawn(move || {
            loop {
                // Staying awake for one more tick spares a burst of calls the cost of waking this thread.
                while watched.recent.swap(false, Ordering::SeqCst) || watched.calls.load(Ordering::SeqCst) > 0 {
                    thread::sleep(TICK);
                    ticked.increment_epoch();
                }
                thread::park();
            }
        })?;
        let (cache, ticker) = (cache.to_owned(), ticker.thread().clone());
        Ok(Self { engine, cache, engine_key: hasher.finish(), linkers: Default::default(), activity, ticker })
    }

    pub fn tick(&self) -> Ticking<'_> {
        self.activity.calls.fetch_add(1, Ordering::SeqCst);
        self.activity.recent.store(true, Ordering::SeqCst);
        self.ticker.unpark();
        Ticking(&self.activity)
    }

    /// Compiled code runs unchecked, so it is used only from a folder that nobody else can write.
    fn cache_path(&self, package: &Package) -> Result<PathBuf> {
        let folder = self.cache.metadata()?;
        ensure!(
            folder.uid() == rustix::process::geteuid().as_raw() && folder.mode() & 0o022 == 0,
            "{} is not private",
            self.cache.display()
        );
        Ok(self.cache.join(format!("{}-{:016x}.cwasm", package.digest, self.engine_key)))
    }

    #[expect(unsafe_code, reason = "loading native code that we compiled earlier")]
    pub fn cached(&self, package: &Package) -> Option<Component> {
        // SAFETY: the folder is private to this user, and `save` puts only whole files in it, by renaming.
        unsafe { Component::deserialize_file(&self.engine, self.cache_path(package).ok()?) }.ok()
    }

    /// Waits for any other process that is compiling `package`, whose result can then be used.
    pub fn take_turn(&self, package: &Package) -> Result<File> {
        private_folder(&self.cache)?;
        let turn = File::create(self.cache_path(package)?.with_extension("lock"))?;
        turn.lock()?;
        Ok(turn)
    }

    /// Blocks for as long as the compiler takes, unless the binary has the result.
    #[expect(unsafe_code, reason = "loading native code that was compiled along with pihost")]
    pub fn compile(&self, package: &Package) -> Result<Component> {
        Ok(match package.native()? {
            // SAFETY: the bytes are our own binary's, and this very Wasmtime made them.
            Some(native) => unsafe { Component::deserialize(&self.engine, native) },
            None => Component::new(&self.engine, package.wasm()?),
        }?)
    }

    pub fn save(&self, package: &Package, component: &Component) -> Result<()> {
        let (path, mut file) = (self.cache_path(package)?, tempfile::NamedTempFile::new_in(&self.cache)?);
        file.write_all(&component.serialize()?)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        self.drop_oldest()
    }

    /// Each save under `plugin dev` adds a file. Removing one does not disturb a process that has it mapped.
    fn drop_oldest(&self) -> Result<()> {
        let paths = fs::read_dir(&self.cache)?.flatten().map(|entry| entry.path());
        let compiled = paths.filter(|path| path.extension().is_some_and(|ending| ending == "cwasm"));
        let mut files: Vec<_> = compiled.filter_map(|path| Some((path.metadata().ok()?, path))).collect();
        files.sort_by_key(|(metadata, _)| Reverse(metadata.modified().ok()));
        let mut total = 0;
        for (metadata, path) in files {
            total += metadata.len();
            if total > MAX_CACHE_BYTES {
                // Another process may have removed them first.
                let _ = fs::remove_file(path.with_extension("lock"));
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    pub fn link(&self, component: &Component) -> Result<PluginPre<State>> {
        let needs_wasi = component.component_type().imports(&self.engine).any(|(name, _)| name.starts_with("wasi:"));
        let linker = self.linkers[usize::from(needs_wasi)].get_or_init(|| {
            let mut linker = Linker::new(&self.engine);
            bindings::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)
                .expect("our imports have distinct names");
            if needs_wasi {
                wasmtime_wasi::p2::add_to_linker_async(&mut linker).expect("WASI's imports have distinct names");
            }
            linker
        });
        Ok(PluginPre::new(linker.instantiate_pre(component)?)?)
    }
}
