"""What `import kenlm` finds in a new process, once `install` has put this folder on the path."""

from tallygram.kenlm import install

install()
