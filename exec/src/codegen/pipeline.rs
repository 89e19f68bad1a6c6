//! A pipeline while operators are adding to it.
//!
//! Each stage is one loop, and code is appended to the body of the last. Earlier stages stay open too:
//! when a later one needs a value of theirs, they store it for each surviving row. So nothing is carried,
//! loaded or computed unless it is used.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use wimble_ir::{Builder, Host, Label, Type, Value, Variable, Width};
use wimble_planner::expr::{ColumnId, Expr};
use wimble_sql::{Result, SqlError};

use super::Val;
use crate::PipelineProfile;
use crate::run::Run;
use crate::runtime::expand::NewExpander;
use crate::runtime::host::{self, Site};
use crate::runtime::meter::{Count, Operators};
use crate::runtime::sink::Sink;
use crate::runtime::source::Sources;
use crate::runtime::task::{FAILED, Job, slot};
use crate::runtime::{BATCH_ROWS, Keep, tier};

/// No pipeline lives to see more rows: it would take days at a billion a second.
const ROWS_MAX: u64 = 1 << 48;

/// A value, with the stage that defined it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Root {
    pub(super) stage: usize,
    pub(super) value: Value,
}

/// Emits the code that gives a column's value, at its first use.
pub type Loader = Rc<dyn Fn(&mut Pipeline) -> Result<Val>>;

struct Stage {
    builder: Builder,
    frame: Value,
    /// The row's place in the batch, and in the buffers that the stage before filled.
    position: Value,
    parent: Value,
    cursor: Variable,
    passed: Variable,
    /// Where the row goes in the buffers for the next stage.
    exit: Option<Value>,
    head: Label,
    next: Label,
    done: Label,
    failed: Label,
    /// The buffer of each value that comes from an earlier stage.
    imports: HashMap<Root, usize>,
    /// Memory that is held in variables while the loop runs.
    held: Vec<(Variable, Width, Value)>,
    expander: Option<NewExpander>,
}

impl Stage {
    fn new(expander: Option<NewExpander>) -> Self {
        let builder = Builder::default();
        let (cursor, passed) = (builder.variable(builder.int(0)), builder.variable(builder.int(0)));
        let [head, next, done, failed] = std::array::from_fn(|_| builder.label());
        builder.place(head);
        let position = builder.get(cursor);
        builder.jump_unless(builder.less(position, builder.count()), done);
        let (frame, imports, held) = (builder.frame(), HashMap::default(), Vec::new());
        Self {
            builder,
            frame,
            position,
            parent: position,
            cursor,
            passed,
            exit: None,
            head,
            next,
            done,
            failed,
            imports,
            held,
            expander,
        }
    }

    fn buffer_item(&self, buffer: usize, index: Value, width: Width) -> Value {
        self.builder.element(self.builder.offset(self.frame, buffer), index, width.bytes())
    }

    fn finish(self) -> (wimble_ir::Function, Option<NewExpander>) {
        let b = self.builder;
        b.place(self.next);
        b.set(self.cursor, b.add(self.position, 1));
        b.jump(self.head);
        b.place(self.done);
        self.held.iter().for_each(|&(variable, width, address)| b.store(width, address, b.get(variable)));
        b.ret(b.get(self.passed));
        b.place(self.failed);
        b.ret(b.sub(b.int(FAILED.into()), b.get(self.passed)));
        (b.finish(), self.expander)
    }
}

pub struct Pipeline {
    pub run: Arc<Run>,
    /// A bound on the rows that reach this point, and the planner's guess.
    pub rows_max: u64,
    pub estimated_rows: f64,
    /// Whether the source's order is one that the query asked for.
    pub ordered: bool,
    /// Integer columns that never decrease from one row of the source to the next. It is emptied if rows multiply.
    pub ascending: Vec<ColumnId>,
    /// Whether the sink needs the source's order.
    pub serial: bool,
    /// What stable views point into. A sink that stores them keeps these alive.
    pub strings: Vec<Keep>,
    pub(super) bindings: HashMap<ColumnId, Loader>,
    /// What has been computed, and under which guard.
    pub(super) known: HashMap<Expr, (Val, Option<Root>)>,
    pub(super) guard: Option<Root>,
    /// Counts the looks at the guard, to tell which values depend on it.
    pub(super) guard_uses: usize,
    pub(super) sites: Vec<Site>,
    stages: Vec<Stage>,
    sources: Sources,
    steps: Vec<String>,
    frame_bytes: usize,
    arguments: Vec<(usize, i64)>,
    operators: Operators,
    /// Where the rows that reach this point are counted, if they are.
    count: Cell<Option<Count>>,
    keep: Vec<Keep>,
}

impl std::ops::Deref for Pipeline {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.stage().builder
    }
}

impl Pipeline {
    pub fn new(run: &Arc<Run>, source_name: impl Into<String>, rows_max: u64) -> Self {
        Self {
            run: run.clone(),
            rows_max: rows_max.min(ROWS_MAX),
            estimated_rows: rows_max as f64,
            ordered: false,
            ascending: Vec::new(),
            serial: false,
            strings: Vec::new(),
            bindings: HashMap::default(),
            known: HashMap::default(),
            guard: None,
            guard_uses: 0,
            sites: Vec::new(),
            stages: vec![Stage::new(None)],
            sources: Box::new(std::iter::empty()),
            steps: vec![source_name.into()],
            frame_bytes: slot::FIRST_FREE,
            arguments: Vec::new(),
            operators: Operators::default(),
            count: Some(Count::Input(0)).into(),
            keep: Vec::new(),
        }
    }

    pub fn read_from(&mut self, sources: Sources) {
        self.sources = sources;
    }

    /// Adds to the name that `EXPLAIN ANALYZE` and profilers show.
    pub fn describe(&mut self, step: &str) {
        self.steps.push(step.into());
    }

    pub fn multiply_rows(&mut self, factor: u64) {
        self.ascending.clear();
        self.rows_max = self.rows_max.saturating_mul(factor).min(ROWS_MAX);
    }

    fn stage(&self) -> &Stage {
        self.stages.last().expect("there is a first stage")
    }

    pub fn position(&self) -> Value {
        self.stage().position
    }

    pub fn parent(&self) -> Value {
        self.stage().parent
    }

    /// Sets bytes aside in the frame, and gives their offset. They start as zeros.
    pub fn allocate(&mut self, bytes: usize) -> usize {
        let offset = self.frame_bytes.next_multiple_of(bytes.clamp(1, 64).next_power_of_two());
        self.frame_bytes = offset + bytes;
        offset
    }

    pub fn frame_address(&self, offset: usize) -> Value {
        self.offset(self.stage().frame, offset)
    }

    /// A word of the frame that does not change while a stage runs.
    pub fn frame_word(&self, offset: usize) -> Value {
        self.hoisted(|| self.load(Width::Int, self.frame_address(offset)))
    }

    /// A number that is passed in the frame, so that queries which differ only in it share their code.
    pub fn argument(&mut self, ty: Type, bits: i128) -> Value {
        let width = width_of(ty);
        let offset = self.allocate(width.bytes());
        self.preset(offset, (0..width.bytes()).step_by(8).map(|at| (at, (bits >> (at * 8)) as i64)));
        self.hoisted(|| self.load(width, self.frame_address(offset)))
    }

    /// Has each task start with these words in its frame, at their offsets from `start`.
    pub(super) fn preset(&mut self, start: usize, words: impl IntoIterator<Item = (usize, i64)>) {
        self.arguments.extend(words.into_iter().map(|(at, word)| (start + at, word)));
    }

    /// An address within something that [`Self::keep`] was given.
    pub fn address(&mut self, address: usize) -> Value {
        self.argument(Type::Int, address as i128)
    }

    pub fn keep(&mut self, keep: Keep) {
        self.keep.push(keep);
    }

    /// The address of something that a host function reads.
    pub fn share<T: Send + Sync + 'static>(&mut self, shared: T) -> Value {
        let shared = Arc::new(shared);
        self.keep(shared.clone());
        self.address(Arc::as_ptr(&shared) as usize)
    }

    /// Keeps memory in a variable for the length of the stage. `address` must be hoisted.
    pub fn hold(&mut self, width: Width, address: Value) -> Variable {
        let variable = self.hoisted(|| self.variable(self.load(width, address)));
        self.stages.last_mut().expect("there is a first stage").held.push((variable, width, address));
        variable
    }

    /// Calls a host function that takes the frame first, and leaves the stage if it fails.
    pub fn call_checked(&self, host: &'static Host, args: &[Value]) {
        let status = self.call(host, &[&[self.stage().frame], args].concat());
        self.when_rarely(self.ne(status, 0), || self.jump(self.stage().failed));
    }

    /// `error` is the address of a shared [`SqlError`].
    pub fn raise(&self, error: Value) {
        self.call_checked(&host::RAISE, &[error]);
    }

    pub fn raise_if(&mut self, condition: Value, error: SqlError) {
        let error = self.share(error);
        self.when_rarely(condition, || self.raise(error));
    }

    /// Drops the row, with a branch, unless the condition holds. That is cheap when it is easy to predict.
    pub fn skip_unless(&self, condition: Value) {
        self.count.set(None);
        self.jump_unless(condition, self.stage().next);
    }

    /// Ends the stage, passing on the rows for which the condition holds, with no branch.
    pub fn break_stage(&mut self, condition: Value) {
        self.start_stage(condition, None);
    }

    /// Drops rows by [`Self::break_stage`], unless there are too few for mispredicted branches to matter.
    pub fn drop_unless(&mut self, condition: Value) {
        if self.rows_max <= BATCH_ROWS as u64 { self.skip_unless(condition) } else { self.break_stage(condition) }
    }

    /// The place of this row among those that the stage passes on.
    pub fn exit_position(&mut self) -> Value {
        let stage = self.stages.last_mut().expect("there is a first stage");
        *stage.exit.get_or_insert_with(|| stage.builder.get(stage.passed))
    }

    /// Like [`Self::break_stage`], with an expander between the stages. `parents` is the buffer that it fills.
    pub fn expand(&mut self, condition: Value, parents: usize, expander: NewExpander) {
        self.start_stage(condition, Some(expander));
        let parent = self.load_element(Width::U16, self.frame_address(parents), self.position());
        self.stages.last_mut().expect("there is a first stage").parent = parent;
    }

    fn start_stage(&mut self, condition: Value, expander: Option<NewExpander>) {
        let exit = self.exit_position();
        self.set(self.stage().passed, self.add(exit, self.convert(condition, Type::Int)));
        self.count.set(Some(Count::Input(self.stages.len())));
        self.stages.push(Stage::new(expander));
    }

    /// Names a value so that later stages can [`Self::import`] it. It must be defined for every row that goes on.
    pub fn root(&self, value: Value) -> Root {
        Root { stage: self.stages.len() - 1, value }
    }

    pub fn import(&mut self, root: Root) -> Value {
        self.import_into(self.stages.len() - 1, root)
    }

    fn import_into(&mut self, stage: usize, root: Root) -> Value {
        if root.stage == stage {
            return root.value;
        }
        let origin = &self.stages[root.stage].builder;
        let (ty, constant) = (origin.type_of(root.value), origin.as_constant(root.value));
        if let Some(bits) = constant {
            return self.stages[stage].builder.constant(ty, bits);
        }
        let width = if ty == Type::Bool { Width::U8 } else { width_of(ty) };
        if !self.stages[stage].imports.contains_key(&root) {
            let (value, buffer) = (self.import_into(stage - 1, root), self.allocate(BATCH_ROWS * width.bytes()));
            let before = &self.stages[stage - 1];
            before.builder.store(
                width,
                before.buffer_item(buffer, before.exit.expect("the stage has ended"), width),
                value,
            );
            self.stages[stage].imports.insert(root, buffer);
        }
        let stage = &self.stages[stage];
        stage
            .builder
            .convert(stage.builder.load(width, stage.buffer_item(stage.imports[&root], stage.parent, width)), ty)
    }

    pub fn bind(&mut self, column: ColumnId, loader: impl Fn(&mut Pipeline) -> Result<Val> + 'static) {
        if self.bindings.insert(column, Rc::new(loader)).is_some() {
            self.known.remove(&self.run.plan.columns.expr(column));
        }
    }

    /// Emits code that not every row runs. What it computes is forgotten afterwards.
    pub fn scoped<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let known = self.known.clone();
        let emitted = emit(self);
        self.known = known;
        emitted
    }

    /// The rows that reach this point are the operator's. That adds code only after a branch that drops some.
    pub fn end_operator(&mut self, node: u32) {
        let count = self.count.get().unwrap_or_else(|| {
            let offset = self.allocate(8);
            let rows = self.hold(Width::Int, self.hoisted(|| self.frame_address(offset)));
            self.set(rows, self.add(self.get(rows), 1));
            Count::Word(offset)
        });
        self.count.set(Some(count));
        self.operators.counts.push((node, count));
        self.operators.owners.resize(self.stages.len() - 1, node);
    }

    pub fn finish(mut self, sink: &Arc<Sink>) -> Result<(Arc<Job>, Sources)> {
        if let Some(last) = self.run.open_operator().or(self.operators.counts.last().map(|(node, _)| *node)) {
            self.operators.owners.resize(self.stages.len(), last);
        }
        let (functions, expanders): (Vec<_>, _) = self.stages.into_iter().map(Stage::finish).collect();
        if cfg!(debug_assertions) {
            functions.iter().try_for_each(wimble_ir::verify).map_err(SqlError::internal)?;
        }
        let (run, name) = (self.run, self.steps.join(" → "));
        let mut described = PipelineProfile { description: name.clone(), ..PipelineProfile::default() };
        for (index, function) in functions.iter().enumerate().filter(|_| run.keeps_code) {
            let stage = format!("stage{index}");
            *described.ir.get_or_insert_default() += &format!("{stage}:\n{function}");
            *described.llvm_ir.get_or_insert_default() +=
                &wimble_llvm::llvm_text(function, &stage).map_err(SqlError::internal)?;
        }
        self.keep.extend(self.strings);
        let job = Job {
            profile: run.add_pipeline(described),
            stages: functions
                .into_iter()
                .map(|function| tier::Stage::new(run.executor.code.entry(function), run.number))
                .collect(),
            run,
            name,
            frame_bytes: self.frame_bytes,
            arguments: self.arguments,
            operators: self.operators,
            sites: self.sites,
            expanders,
            sink: sink.clone(),
            serial: self.serial,
            _keep: self.keep,
        };
        Ok((Arc::new(job), self.sources))
    }
}

fn width_of(ty: Type) -> Width {
    match ty {
        Type::Wide => Width::Wide,
        Type::Float => Width::Float,
        Type::Bool | Type::Int => Width::Int,
    }
}
