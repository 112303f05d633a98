"""Numba's compiler, less the work that our kernels do not need. It uses Numba's private names.

Numba optimises each function three times and turns it into machine code. A step is only ever
inlined, so all of that is wasted on it: the kernel that it ends up in goes through the same again.
If Numba renames the methods that are overridden here, compiling only takes longer.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module include these."""
        module.data_layout = self._codegen._data_layout


class _StepLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # It keeps this copy, which is what kernels inline.
        for function in self.get_defined_functions():
            function.linkage = "available_externally"  # LLVM makes no machine code for these.
        super()._finalize_specific()


class KernelCompiler(Compiler):
    _library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = self._library_class(codegen, function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class StepCompiler(KernelCompiler):
    _library_class = _StepLibrary
