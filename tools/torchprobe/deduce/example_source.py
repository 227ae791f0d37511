"""Writes an example as the source of the suite's `Example`."""

from collections.abc import Sequence

from torchprobe.deduce.code import FIRST_ARGUMENT
from torchprobe.deduce.evaluator import Evaluator
from torchprobe.deduce.example import ExampleSpec, dict_display, keyword_list


def _built(evaluator: Evaluator, example: ExampleSpec) -> list[str]:
    code = evaluator.code
    first = [FIRST_ARGUMENT[code.kind]] if code.kind in FIRST_ARGUMENT else []
    if not example.config and list(example.positional) == first:
        parts = [code.alias]
    else:
        parts = [
            f"lambda {', '.join([*first, '**settings'])}: {example.construction(code.alias, '**settings')}"
        ]
    parts = [f"on_cpu({parts[0]})"] if code.on_cpu else parts
    return parts + [f"settings=lambda: {dict_display(example.settings)}"] * bool(example.settings)


def _called(evaluator: Evaluator, example: ExampleSpec) -> list[str]:
    code = evaluator.code
    if evaluator.via:
        call = f"lambda {', '.join(['model', *example.inputs])}: {evaluator.via}"
    else:
        call = f"lambda model, **inputs: {evaluator.call_source}"
    if code.on_cpu:
        return [f"call=on_cpu({call})"]
    if evaluator.via or evaluator.by_position or evaluator.call_source.startswith("next("):
        return [f"call={call}"]
    if code.kind == "function":
        return [f"function={code.alias}"]
    return [f'method="{code.method}"'] * (code.method not in ("forward", "__call__"))


def source(evaluator: Evaluator, example: ExampleSpec, constants: Sequence[str], nudge: bool) -> str:
    code = evaluator.code
    parts = [] if code.kind in ("function", "autograd") else _built(evaluator, example)
    # What one test leaves in a default argument must not spoil the next.
    steps = [*(f"{default}.clear()" for default in code.empty_defaults), *filter(None, [example.setup])]
    parts += [f"setup=lambda model: ({', '.join(steps)})"] * bool(steps)
    parts += _called(evaluator, example)
    if example.inputs:
        sizes = keyword_list({name: str(size) for name, size in example.symbols.items()})
        parts.append(
            f"inputs=lambda {sizes}: {dict_display({n: v.source for n, v in example.inputs.items()})}"
        )
    parts += [f"constants={list(constants)}"] * bool(constants) + ["nudge=False"] * (not nudge)
    return f"Example({', '.join(parts)})"
