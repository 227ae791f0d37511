"""The events that the observer writes. Sandboxed code could write anything there, so each is validated.

A field called `model`, `optimizer`, `loader`, `scheduler` or `forward` holds the `id` of that event. `site`
is the user's line that caused the event, and `step` is how many steps all optimizers together had taken.
"""

from typing import Literal

from pydantic import Field, JsonValue

from runwatch import summary
from runwatch.summary import Place, Record


class Site(Place):
    """A line of the user's code, with the function that it is in."""

    scope: str = ""


class Start(Record):
    argv: list[str]
    pid: int
    parent: int


class End(Record):
    exit_code: int
    peak_memory: int


class Fault(Record):
    """A part of the observer failed, and switched itself off."""

    part: str
    """Such as "training" (the hooks on torch), or "the rest" once the event file has reached its limit."""
    why: str


class FileAccess(Record):
    how: Literal["read", "written", "listed", "found", "missed", "caught", "started", "absent", "unknown"]
    name: str


class Seed(Record):
    library: Literal["torch", "numpy", "random"]
    value: int
    site: Site
    step: int


class Restored(Record):
    """torch's random state was put back, as `fork_rng` does."""

    step: int


class Option(Record):
    site: Site
    flags: list[str]
    is_bool: bool
    """Declared with `type=bool`."""


class Arguments(Record):
    values: dict[str, JsonValue]
    declared: dict[str, Option]
    words: list[str]


class Mentions(Record):
    how: dict[str, list[str]]
    """For each option, whether the user's code has it `used`, `printed`, `assigned`, or as a `parameter`."""
    unpacked: bool
    """Some call takes `**` of something."""


class Metrics(Record):
    sink: Literal["wandb", "mlflow", "tensorboard"]
    values: dict[str, float]
    step: float | None


class Ran(Record):
    """One of the user's functions or classes ran."""

    name: str
    owner: str | None
    """The class, if it is a method."""
    is_module: bool
    place: Place
    owner_line: int | None
    arguments: dict[str, str | None] | None
    """Python source that would make each argument again, or None where there is none."""
    shapes: dict[str, list[int]]
    needs: dict[str, str]
    """The user's classes and functions that `arguments` names, each with its file."""


class Device(Record):
    device: str
    precision: str


class DeviceMemory(Record):
    peak: int


class Model(Record):
    id: int
    name: str
    site: Site | None
    """None for a copy."""
    dropout: Site | None = None
    """Where its first dropout layer was built."""


class Mode(Record):
    """A layer whose behaviour depends on the mode."""

    kind: Literal["dropout", "batch norm"]
    active: bool
    stated: bool
    """False for dropout in a module in eval mode, unless the call itself passes `training=True`."""
    site: Site


class Forward(Record):
    """One forward pass. `rows` are fingerprints of its samples."""

    id: int
    model: int
    site: Site
    step: int
    training: bool
    grad: bool
    batch: int | None
    rows: list[int]
    loader: int | None
    pass_number: int | None
    batch_number: int | None
    modes: list[Mode]
    checksum: float | None = None
    """Of some of the weights, if the model is a copy."""


class Trained(Record):
    """Fingerprints of samples that a model was trained on."""

    model: int
    step: int
    rows: list[int]


class Loss(Record):
    name: str
    site: Site
    forward: int | None
    made_by: list[str]
    """The last operations behind its input, by the names of their autograd nodes."""
    activation: Site | None
    shape: list[int]
    target_shape: list[int]
    off_one: float | None
    """How far a row of `exp(input)` is from summing to one."""
    one_class: int | None
    """The class of every target, if they all have the same."""


class Logits(Record):
    """What a distribution was given as `logits`."""

    name: str
    site: Site
    made_by: list[str]


class TensorRead(Record):
    """The user's code took a number or a prediction out of a tensor, after a forward pass."""

    forward: int
    how: str
    value: float | None
    site: Site


class Optimizer(Record):
    """An optimizer was built. `groups` has each parameter group's settings, such as `lr`."""

    id: int
    name: str
    site: Site
    step: int
    groups: list[dict[str, JsonValue]] = Field(min_length=1)
    defaults: list[str]
    replaces: list[int]
    """The living optimizers that hold exactly the same parameters."""


class Groups(Record):
    """An optimizer's parameter groups, as they were later."""

    optimizer: int
    groups: list[dict[str, JsonValue]] = Field(min_length=1)


class Misplaced(Record):
    """A setting that stands as an attribute of the optimizer, and differs from that of its groups."""

    optimizer: int
    name: str
    value: float
    used: float


class Detail(Record):
    """An event that is recorded for some steps only."""

    site: Site
    step: int
    missed: int
    """A running count of events that were not recorded. If it is equal in two events, no gap is between."""


class Backward(Detail):
    before: dict[int, list[int]]
    """For each optimizer, which of a sample of its parameters held a gradient."""
    after: dict[int, list[int]]
    forwards: list[int]
    whole: bool
    """Whether the graph was small enough to find all of its `forwards`."""
    in_step: bool
    """Whether it ran inside `optimizer.step`, as a closure does."""


class Unfollowed(Record):
    """A backward pass past the limit of detail, which may have used the forward passes up to this one."""

    forward: int
    step: int


class Clip(Detail):
    optimizers: list[int]
    parameters: int
    scaled: bool
    """Whether the gradients still carried a `GradScaler`'s factor."""


class Step(Detail):
    optimizer: int
    holding: list[int]
    """Which of a sample of its parameters held a gradient."""
    closure: bool


class Zero(Record):
    """A call of `zero_grad`."""

    site: Site
    step: int


class Progress(Record):
    optimizer: int
    steps: int
    epochs: int
    batch_size: int | None
    loaders: list[int]
    points: list[tuple[int, float | None, float | None]]
    """Step, loss and learning rate."""


class Scheduler(Record):
    id: int
    optimizer: int
    name: str
    site: Site
    settings: dict[str, JsonValue]
    lengths: tuple[int, ...] = ()
    """The whole numbers that its function holds, if it has one."""


class Scheduled(Record):
    """How far a scheduler has got."""

    scheduler: int
    steps: int
    position: float
    site: Site
    arguments: list[float]


class Layer(Record):
    """One layer that has weights, as it stood after an optimizer's step."""

    name: str
    site: Site | None
    registered: bool
    """Whether the model lists it among its submodules."""
    order: int | None
    """Its place among the model's layers, in the order of their first calls. None if it was never called."""
    optimizers: list[int]
    unheld: int
    """How many of its weights have gradients and no optimizer."""
    reached: bool
    """Whether any of its weights has a gradient."""
    moved: bool
    """Whether its weights have changed since they were first seen."""


class Weights(Record):
    model: int
    optimizer: int
    layers: list[Layer]


class RetainedGraph(Record):
    """A variable that holds on to an autograd graph of so many nodes after a step."""

    optimizer: int
    name: str
    site: Site
    nodes: int


class EvaluationGraphs(Record):
    """The autograd graphs of so many evaluations are alive at once."""

    site: Site
    evaluations: int


class Hooks(Record):
    """How often one function of the user's is registered on a model's layers."""

    model: int
    site: Site
    count: int
    step: int


class Loader(Record):
    id: int
    site: Site
    dataset: str
    samples: int | None
    batch_size: int | None
    drop_last: bool
    sampler: str
    replacement: bool = False
    rows: list[int] | None
    """The fingerprints of its samples, unless there are too many."""


class Pass(Record):
    """One pass over a DataLoader."""

    loader: int
    step: int
    order: int | None
    """Equal for two passes that are shuffled alike. None if it is not shuffled, or that is unknown."""


class Split(Record):
    """A call of `random_split`."""

    site: Site
    parts: list[list[int]]
    """The fingerprints of each part's samples."""


class Worker(Record):
    """This process is a loader's worker."""


class Draws(Record):
    """The first batch of a worker, or of a loader without workers (-1)."""

    loader: int | None
    dataset: str
    worker: int
    generators: dict[str, int]
    """The starting state of each generator that it drew from."""
    batch: int | None
    iterable: bool


class File(Record):
    """A checkpoint file was saved or read."""

    how: Literal["saved", "read"]
    file: str | None
    site: Site
    step: int


class Load(Record):
    """A call of `load_state_dict`."""

    model: int | None
    site: Site
    step: int
    strict: bool
    parameters: int
    matched: int
    shared: int
    """Matched tensors that are the model's own memory."""
    missing: dict[str, list[int]]
    unexpected: dict[str, list[int]]
    taken_step: int | None
    """When the loaded dictionary was taken with `state_dict()`, if that was in this process."""
    taken_site: Site | None


class Overwritten(Record):
    """The weights that were loaded here had all been replaced before any model was called."""

    site: Site
    tensors: int


_STORED_AS: dict[type[Record], str] = {
    DeviceMemory: "device_memory",
    FileAccess: "touch",
    TensorRead: "reading",
    RetainedGraph: "kept",
}
_KINDS: tuple[type[Record], ...] = (
    *(Start, End, Fault, FileAccess, summary.Traceback, Seed, Arguments, Mentions, summary.Figure, Metrics),
    *(Ran, Device, DeviceMemory, Model, Forward, Trained, Loss, TensorRead, Optimizer, Groups, Backward),
    *(Unfollowed, Clip, Step, Zero, Progress, Scheduler, Scheduled, Weights, RetainedGraph, Loader, Pass),
    *(Split, Worker, Draws, File, Load, Logits, Misplaced, EvaluationGraphs, Hooks, Overwritten, Restored),
)
BY_NAME = {_STORED_AS.get(kind, kind.__name__.lower()): kind for kind in _KINDS}
