"""Runs the plugin with the 32-bit default integers that NumPy 1 has on Windows.

`pytest -p windows_integers` rewrites every module as it is imported, so new code is covered too.
Test layers are too small to overflow anything. So a test also fails where a 32-bit product or
total merely grows large, since on a real layer it is up to a hundred million times larger.
"""

import ast
import operator
import sys
from importlib.machinery import PathFinder, SourceFileLoader

import numpy as np
import pytest

# Below these, a product is one of small constants, and a total is a count of things in memory.
LARGE_PRODUCT, LARGE_TOTAL = 2**8, 2**20
# An index times a constant up to this still fits: a layer has at most 20 million points.
SMALL_FACTOR = 64

_OPERATORS = {ast.Mult: "mul", ast.LShift: "lshift", ast.Pow: "pow", ast.MatMult: "matmul"}
_PRODUCTS = {"multiply", "left_shift", "power", "square", "prod", "cumprod", "dot", "outer"}
_PRODUCTS |= {prefix + name for name in _OPERATORS.values() for prefix in ("", "i")}
_TOTALS = {"sum", "cumsum"}
_METHODS = {"astype", "sum", "cumsum", "prod", "dot", "permutation", "poisson", "multinomial"}
# These give positions or counts, which have 64 bits on Windows too.
_INDEXING = ("arg", "bincount", "count_nonzero", "digitize", "flatnonzero", "lexsort", "load")
_INDEXING += ("ravel_multi_index", "searchsorted", "int64", "intp")
_ARRAYS = {np.ndarray, np.int32, np.int64, np.uint32, np.uint64}
_WIDE = {np.dtype(kind).char for kind in (np.int64, np.longlong, np.uint32, np.uint64)}

risks = {}


def _has_64_bits(values):
    """Whether any of some arguments asks for 64 bits, or brings them."""
    for value in values:
        kind = type(value)
        if kind is int:
            wide = abs(value) >= 2**31
        elif kind in _ARRAYS:
            wide = value.dtype.char in _WIDE
        elif isinstance(value, (list, tuple)):
            wide = _has_64_bits(value[:16])
        else:
            wide = value is np.int64 or isinstance(value, (str, np.dtype))
        if wide:
            return True
    return False


def _as_on_windows(place, name, function, /, *arguments, **keywords):
    result = function(*arguments, **keywords)
    if type(result) not in _ARRAYS or result.dtype.kind != "i" or result.itemsize < 4:
        return result
    owner = None if name == "astype" else getattr(function, "__self__", None)
    if result.itemsize == 8 and _has_64_bits((owner, *arguments, *keywords.values())):
        return result
    narrow = result.astype(np.int32, copy=False)
    if name in _PRODUCTS or name in _TOTALS:
        if name in _OPERATORS.values():
            result = function(*(np.asarray(each, np.int64) for each in arguments))
        largest = float(np.abs(result).max(initial=0))
        if place and largest >= (LARGE_TOTAL if name in _TOTALS else LARGE_PRODUCT):
            risks[place] = max(risks.get(place, 0), largest)
    # Python numbers that do not fit make a 64-bit array there too.
    elif name != "astype" and result.itemsize == 8 and not np.array_equal(narrow, result):
        return result
    return narrow


def _is_small_factor(node):
    return isinstance(node, ast.Constant) and node.value in range(SMALL_FACTOR + 1)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, path):
        self.path = path

    def _through(self, node, name, function, arguments, keywords=(), watched=True):
        place = ast.Constant(f"{self.path}:{node.lineno}" if watched else "")
        arguments = [place, ast.Constant(name), function, *arguments]
        call = ast.Call(ast.Name("_as_on_windows_", ast.Load()), arguments, list(keywords))
        return ast.copy_location(call, node)

    def _operation(self, node, name, left, right):
        function = ast.Attribute(ast.Name("_operator_", ast.Load()), name, ast.Load())
        harmless = name.endswith("mul") and any(map(_is_small_factor, (left, right)))
        return self._through(node, name, function, [left, right], watched=not harmless)

    def visit_BinOp(self, node):
        name = _OPERATORS.get(type(self.generic_visit(node).op))
        return self._operation(node, name, node.left, node.right) if name else node

    def visit_AugAssign(self, node):
        name = _OPERATORS.get(type(self.generic_visit(node).op))
        if not name or not isinstance(node.target, ast.Name):
            return node
        value = self._operation(node, f"i{name}", ast.Name(node.target.id, ast.Load()), node.value)
        return ast.copy_location(ast.Assign([node.target], value), node)

    def visit_Call(self, node):
        function = self.generic_visit(node).func
        if not isinstance(function, ast.Attribute) or function.attr.startswith(_INDEXING):
            return node
        if function.attr in _METHODS or ast.unparse(function.value) == "np":
            return self._through(node, function.attr, function, node.args, node.keywords)
        return node


def execute(source, path, namespace):
    """Runs source code as NumPy 1 would on Windows."""
    tree = ast.fix_missing_locations(_Rewriter(path).visit(ast.parse(source)))
    namespace.update(_as_on_windows_=_as_on_windows, _operator_=operator)
    exec(compile(tree, path, "exec", dont_inherit=True), namespace)


class _Loader(SourceFileLoader):
    def exec_module(self, module):
        execute(self.get_source(self.name), self.path, vars(module))


class _Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        spec = PathFinder.find_spec(name, path) if name.startswith("similar_regions.") else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


def pytest_configure():
    sys.meta_path.insert(0, _Finder)


@pytest.fixture(autouse=True)
def _nothing_large_in_32_bits():
    yield
    found = [f"{place} reached {largest:,.0f}" for place, largest in risks.items()]
    risks.clear()
    if found:
        advice = "On Windows this has 32 bits, and may overflow. Give an operand dtype=np.int64:"
        pytest.fail("\n".join([advice, *found]), pytrace=False)
