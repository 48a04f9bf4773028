//! Chooses the code that a prompt shows. Every side of a bug shows the same functions of the same files in the same
//! order, so that nothing but the bug tells them apart.

use anyhow::Result;
use rand::seq::SliceRandom;

use crate::digest::seeded;
use crate::language::origins::Origins;
pub use crate::language::origins::{Methods, Shown};
use crate::language::outline::{MODULE, Outline};
use crate::language::slice::{self, Docstrings, SliceFile};
use crate::language::{self, listing};
use crate::record::{Entry, Place, Refusal, SCRIPT_MODULE, SCRIPT_PATH, is_test_support};
use crate::suite::Excerpt;
use crate::task::Request;
use crate::task::inputs::{self, DataFiles};
use crate::task::layout;

/// What the template spends on a file besides its path, its module and its listing.
const FILE_FRAME: &str = "<file path=\"\" module=\"\">\n</file>\n\n";

/// One part in this many of the context stays free, where a twin is longer than its original.
const ROOM_FOR_TWINS: usize = 8;

/// A prompt that may leave out what ran at import gives up docstrings and comments before its code grows past this many characters.
const USUAL_WORKLOAD_CHARS: usize = 100_000;
/// It also shows functions that did not run, so that being shown does not mean having run. They get a third as many
/// characters as what has to be shown, within these bounds.
const IDLE_CHARS: (usize, usize) = (8_000, 20_000);
/// The same two for a prompt that holds all that an exact answer depends on. More would only cost tokens. A test with a
/// bug has the first of these, and `IDLE_CHARS`, since it is asked for rankings too.
pub const USUAL_EXACT_CHARS: usize = 16_000;
const FEW_IDLE_CHARS: (usize, usize) = (2_000, 6_000);

pub fn hidden_file() -> Refusal {
    ("file may not be shown", "git ignores it, or --exclude names it".into())
}

/// What a prompt shows of a run.
#[derive(Clone, Default)]
pub struct Context {
    /// The code, for each side.
    pub sides: Vec<Vec<Excerpt>>,
    /// The data files that it read and the versions of the packages that it used. It is empty, or ends in a blank line.
    pub inputs: String,
    /// Whether the code calls a generator of random numbers or a hash, which no reader can follow.
    pub uses_generator: bool,
    /// The methods that ran, in the window or before it.
    pub reached: Methods,
    /// Those that may have run as modules were imported, of which no recording has the lines.
    pub at_import: Methods,
    pub reads_docstring: bool,
}

/// Whether an item can do without the data that its test reads, and the code that gave values to its names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Imported {
    IfThereIsRoom,
    Needed,
}

/// For each side, what ran on any of them, the modules that this reads, and `also`. The test's file, or the
/// workload's whole script, comes last.
pub fn excerpts<'e>(
    request: &Request,
    entry: impl Into<Entry<'e>>,
    sides: &[Shown],
    also: &Methods,
    imported: Imported,
) -> Result<Result<Context, Refusal>> {
    let entry = entry.into();
    let all = Code::of(entry, sides, also, true)?;
    let inputs = match inputs::describe(sides, &all.data, &all.origins.packages, (imported, entry)) {
        Ok(inputs) => inputs,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let request = Request { context_chars: request.context_chars.saturating_sub(inputs.len()), ..request.clone() };
    let Origins { uses_generator, reads_docstring, .. } = all.origins;
    let (reached, mut at_import) = (all.with_read(), all.origins.named_at_import.clone());
    all.origins.read.iter().for_each(|(path, read)| at_import.entry(path.clone()).or_default().extend(read.clone()));
    Ok(fitted(&request, entry, sides, (all, also), imported)?.map(|sides| Context {
        sides,
        inputs,
        uses_generator,
        reached,
        at_import,
        reads_docstring,
    }))
}

/// As much of the code as fits.
fn fitted(
    request: &Request,
    entry: Entry,
    sides: &[Shown],
    (all, also): (Code, &Methods),
    imported: Imported,
) -> Result<Result<Vec<Vec<Excerpt>>, Refusal>> {
    use Docstrings::{Hollow, HollowWithoutImports, Whole};
    let usual = |chars| if all.origins.reads_docstring { usize::MAX } else { chars };
    let brevity = match (imported, entry) {
        (_, Entry::Test(_)) if request.preset.is_some() => None,
        (_, Entry::Test(_)) if sides.len() > 1 => Some((usual(USUAL_EXACT_CHARS), IDLE_CHARS)),
        (Imported::Needed, _) => Some((usual(USUAL_EXACT_CHARS), FEW_IDLE_CHARS)),
        (Imported::IfThereIsRoom, _) => Some((USUAL_WORKLOAD_CHARS, IDLE_CHARS)),
    };
    let write = |methods, docstrings| write(request, entry, sides, methods, (docstrings, brevity));
    let mut excerpts = write(if entry.script().is_none() { all.with_unread() } else { all.with_read() }, Whole)?;
    if excerpts.is_err() && brevity.is_some() && entry.script().is_none() {
        excerpts = write(all.with_unread(), Hollow)?;
    }
    if excerpts.is_ok() {
        return Ok(excerpts);
    }
    // Docstrings are half of SymPy, and a fixture that starts an application may run most of a project.
    let fewer = Code::of(entry, sides, also, false)?;
    let steps = [(&all, Whole), (&all, Hollow), (&fewer, Hollow), (&fewer, HollowWithoutImports)];
    let bare = steps.map(|(code, docstrings)| (code.ran.clone(), docstrings));
    let bare = bare.into_iter().filter(|_| imported == Imported::IfThereIsRoom);
    for (methods, docstrings) in steps.into_iter().map(|(code, docstrings)| (code.with_read(), docstrings)).chain(bare)
    {
        if excerpts.is_err() {
            excerpts = write(methods, docstrings)?;
        }
    }
    Ok(excerpts)
}

/// What ran, and where the values that it reads come from.
struct Code {
    ran: Methods,
    origins: Origins,
    data: DataFiles,
}

impl Code {
    fn of(entry: Entry, sides: &[Shown], also: &Methods, all_of_fixtures: bool) -> Result<Self> {
        let (mut ran, mut origins) = (also.clone(), Origins::default());
        let is_shown = |place: &&Place| all_of_fixtures || place.path == entry.file() || is_test_support(&place.path);
        for side in sides {
            let places =
                Vec::from_iter(side.lines.ran.iter().chain(side.lines.ran_in_fixtures.iter().filter(is_shown)));
            for place in &places {
                ran.entry(place.path.clone()).or_default().insert(place.method.clone());
            }
            side.lab.language().add_origins(&mut origins, side, &places, Some(entry))?;
        }
        let mut code = Self { ran, data: origins.embedded.clone(), origins };
        for side in sides {
            let readers = inputs::add_data_files(side, entry.address(), &code.with_unread(), &mut code.data)?;
            side.lab.language().add_origins(&mut code.origins, side, &Vec::from_iter(&readers), None)?;
            for place in readers {
                let methods = code.origins.read.entry(place.path).or_default();
                methods.extend((place.method != MODULE).then_some(place.method));
            }
        }
        Ok(code)
    }

    fn with_read(&self) -> Methods {
        let mut all = self.ran.clone();
        for (path, methods) in &self.origins.read {
            all.entry(path.clone()).or_default().extend(methods.iter().cloned());
        }
        all
    }

    fn with_unread(&self) -> Methods {
        let mut all = self.with_read();
        self.origins.unread.iter().for_each(|path| _ = all.entry(path.clone()).or_default());
        all
    }
}

/// The usual size of a short prompt, and the least and the most of it that is code which did not run. All in characters.
type Brevity = (usize, (usize, usize));

fn write(
    request: &Request,
    entry: Entry,
    sides: &[Shown],
    mut ran: Methods,
    (docstrings, brevity): (Docstrings, Option<Brevity>),
) -> Result<Result<Vec<Vec<Excerpt>>, Refusal>> {
    let test_file = (entry.file().to_owned(), ran.remove(entry.file()).unwrap_or_default());
    let mut random = seeded(request.seed, &["context", entry.id()]);
    let mut ran: Vec<_> = ran.into_iter().collect();
    if brevity.is_none() {
        ran.shuffle(&mut random);
    }
    ran.extend(entry.script().is_none().then_some(test_file));

    // A fix may add or remove a file, which is then empty for the slicer and left out of that side's prompt.
    let versions = |path| sides.iter().map(|side| side.lab.sources.find(path, side.edits)).collect::<Result<Vec<_>>>();
    let files = ran.iter().map(|(path, _)| versions(path)).collect::<Result<Vec<_>>>()?;
    let test_file = ran.iter().position(|(path, _)| path == entry.file());
    let (mut slices, mut frames, nothing) = (Vec::new(), 0, Ok((String::new(), Outline::default())));
    for (versions, (path, methods)) in files.iter().zip(ran) {
        let analysed = versions.iter().map(|file| file.as_ref().map_or(&nothing, |file| &file.analysed));
        match analysed.map(|file| file.as_ref().map(|(text, outline)| (&**text, outline))).collect() {
            Ok(versions) => slices.push(SliceFile { versions, ran: methods }),
            Err(why) => return Ok(Err(("runs a file that cannot be analysed", format!("{path}: {why}")))),
        }
        frames += FILE_FRAME.len() + path.len() + versions.iter().flatten().next().map_or(0, |file| file.module.len());
    }
    let lengthens = request.perturbations.iter().any(|perturbation| perturbation.lengthens());
    let budget = request.context_chars - if lengthens { request.context_chars / ROOM_FOR_TWINS } else { 0 };
    let mut room = budget.saturating_sub(frames);
    let shown = if let Some((usual, idle)) = brevity {
        let whole = listing::render(entry.script().unwrap_or(""), &[(1, u32::MAX)]);
        let needed = slice::least_chars(&slices, docstrings);
        let most = if docstrings == Docstrings::Whole { usual } else { usize::MAX };
        let wanted = needed + (needed / 3).clamp(idle.0, idle.1);
        room = if wanted > most { 0 } else { wanted.min(room.saturating_sub(whole.len())) };
        let choose = |idle: &mut Vec<_>| layout::plausible_first(idle, &slices, test_file, request.seed);
        let mut shown = slice::fit_chosen(&slices, room, docstrings, choose);
        if let Some(shown) = shown.as_mut().filter(|_| docstrings != Docstrings::Whole) {
            let modules = files.iter().map(|versions| {
                let file = versions.iter().flatten().next()?;
                (!is_test_support(&file.path) && file.path != entry.file()).then_some(file.module.as_str())
            });
            let language = language::of_path(entry.file());
            language.cut_tables(&slices, &Vec::from_iter(modules), entry.script().unwrap_or(""), shown);
        }
        shown
    } else {
        slice::fit(&slices, room, docstrings, &mut random)
    };
    let Some(shown) = shown else {
        return Ok(Err(("does not fit --context-chars", format!("what it runs needs more than {budget} characters"))));
    };

    let order = if brevity.is_some() { layout::order(&slices, &shown, test_file) } else { (0..slices.len()).collect() };
    let mut all = Vec::new();
    for (index, Shown { lab, .. }) in sides.iter().enumerate() {
        let mut excerpts = Vec::new();
        for (versions, slice, shown) in order.iter().map(|&file| (&files[file], &slices[file], &shown[file])) {
            if let Some(file) = &versions[index] {
                let blob = lab.suite.put_blob_like(slice.versions[index].0, slice.versions[0].0)?;
                let shown = shown[index].clone();
                excerpts.push(Excerpt { path: file.path.clone(), module: file.module.clone(), blob, shown });
            }
        }
        if let Some(script) = entry.script() {
            let (blob, shown) = (lab.suite.put_blob(script)?, vec![(1, script.split_terminator('\n').count() as u32)]);
            excerpts.push(Excerpt { path: SCRIPT_PATH.into(), module: SCRIPT_MODULE.into(), blob, shown });
        }
        all.push(excerpts);
    }
    Ok(Ok(all))
}
