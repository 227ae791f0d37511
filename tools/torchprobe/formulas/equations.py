"""Reads an equation such as `y = x * sigmoid(beta * x)` out of a docstring."""

import ast
import re
from collections.abc import Iterator

from torchprobe.deduce.code import snake
from torchprobe.deduce.subject import Subject
from torchprobe.formulas.formula import Formula

_FUNCTIONS = {
    **{
        name: f"torch.{name}"
        for name in (
            "exp",
            "log",
            "sqrt",
            "tanh",
            "sigmoid",
            "abs",
            "sin",
            "cos",
            "sign",
            "erf",
            "relu",
            "cosh",
            "log10",
            "log1p",
            "clamp",
            "clip",
            "round",
        )
    },
    **{name: f"F.{name}" for name in ("softplus", "gelu", "silu", "elu", "logsigmoid")},
    "ln": "torch.log",
    "swish": "F.silu",
    "mse": "F.mse_loss",
}
_AXES = ("-1, keepdim=True", "-1", "", "1, keepdim=True", "(-2, -1), keepdim=True")
_REDUCERS = ("mean", "sum")
_RESULTS = r"y|out|output|result|loss|L|f\(\w(?:, ?\w+)*\)"


class Unreadable(Exception):
    pass


class _Translator(ast.NodeTransformer):
    """From a docstring's names to torch's and the model's. Any other name makes the equation unreadable."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.inputs = subject.inputs_where(lambda _: True)
        self.weights: set[str] = set()
        self.settings: set[str] = set()

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self.subject.weights:
            self.weights.add(node.id)
        elif type(self.subject.settings.get(node.id)) in (int, float):
            self.settings.add(node.id)
        elif node.id == "pi":
            return ast.parse("math.pi", mode="eval").body
        elif node.id not in self.inputs:
            raise Unreadable
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = node.func.id if isinstance(node.func, ast.Name) and not node.keywords else ""
        arguments = [ast.unparse(self.visit(argument)) for argument in node.args]
        tensors = [
            f"torch.as_tensor({a})" if not any(re.search(rf"\b{i}\b", a) for i in self.inputs) else a
            for a in arguments
        ]
        if name in self.subject.layers and name:
            self.weights.update(weight for weight in self.subject.weights if weight.startswith(f"{name}."))
            text = f"model.{name}({', '.join(arguments)})"
        elif name.lower() in _FUNCTIONS:
            text = f"{_FUNCTIONS[name.lower()]}({', '.join([*tensors[:1], *arguments[1:]])})"
        elif name in ("max", "min") and len(arguments) == 2:
            text = f"torch.{name}imum({', '.join(tensors)})"
        elif name in _REDUCERS and len(arguments) == 1:
            text = f"({arguments[0]}).{name}(AXES)"
        else:
            raise Unreadable
        return ast.parse(text, mode="eval").body

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(
            node, ast.Expression | ast.BinOp | ast.UnaryOp | ast.Constant | ast.operator | ast.unaryop
        ):
            raise Unreadable
        return super().generic_visit(node)


def _equations(subject: Subject) -> Iterator[str]:
    own = rf"{re.escape(subject.code.name)}\([\w, ]*\)"
    for match in re.finditer(
        rf"(?i)(?:(?<![\w.])(?:{_RESULTS}|{own}) = |(?:computes|returns|defined as):? +)([^\n=]+)$",
        re.sub(r"[`$]", "", subject.code.summary),
        re.M,
    ):
        text = re.split(
            r"(?<=[\w)|])(?:[.;]|, (?:where|with|and|for|averaged|summed|element|applied|then))(?:\s|$)",
            match[1],
        )[0]
        if not re.search(r"\b(if|when|otherwise|else)\b", match[1]):
            yield (
                re.sub(r"\|([^|]+)\|", r"abs(\1)", text)
                .replace("^", "**")
                .replace("·", "*")
                .replace("−", "-")
                .strip()
            )


def documented_formulas(subject: Subject) -> Iterator[Formula]:
    for text in _equations(subject):
        translator = _Translator(subject)
        try:
            body = ast.unparse(translator.visit(ast.parse(text, mode="eval")))
        except (Unreadable, SyntaxError, ValueError):
            continue
        inputs = {
            name: re.escape(snake(name)) for name in translator.inputs if re.search(rf"\b{name}\b", body)
        }
        if inputs and re.search(r"[-+*/(]", text):
            plain = [name for name in translator.weights if "." not in name]
            variables = ", ".join(
                [*inputs, *sorted(translator.settings), *sorted(plain), *["model"] * ("model." in body)]
            )
            views = ("", ".view(-1, 1)", ".view(-1, 1, 1)")
            shaped = [
                re.sub(rf"(?<![\w.])({'|'.join(plain) or '$^'})\b", rf"\g<0>{view}", body) for view in views
            ]
            bodies = dict.fromkeys(one.replace("AXES", axes) for one in shaped for axes in _AXES)
            yield Formula(
                "the equation in its docs",
                "",
                inputs,
                [f"lambda {variables}: {one}" for one in bodies],
                {name: (name, ...) for name in translator.settings},
                {name.replace(".", "_"): (re.escape(name), ...) for name in translator.weights},
                reduced=True,
            )
            return
