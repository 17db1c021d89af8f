"""`launcher completion`: prints the script that makes Tab complete the launcher's words in a shell."""

import argparse
import shlex

from launcher.commands.arguments import verb_parser
from launcher.installation import module_command

# No reply is ever evaluated. A key, which ends in = or a dot, gets no space after it.
_SCRIPTS = {
    "bash": """\
_launcher() {
    mapfile -t COMPREPLY < <(ASK bash "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null </dev/null)
    if [[ ${COMPREPLY[0]-} == *[=.] ]]; then compopt -o nospace; fi
}
complete -o default -F _launcher launcher
""",
    "zsh": """\
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i -D; }
_launcher() {
    local line="${words[1,CURRENT-1]} $QIPREFIX$IPREFIX$PREFIX"
    compset -P '*[=,]'
    local -a replies=(${(f)"$(ASK zsh "$line" "$PREFIX" 2>/dev/null </dev/null)"})
    (( $#replies )) || { _files; return; }
    compadd -S '' -- ${(M)replies:#*[=.]}
    compadd -- ${replies:#*[=.]}
    return 0
}
compdef _launcher launcher
""",
}


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("completion", sweep=False)
    made.epilog = 'Put this line in ~/.bashrc, or the like in ~/.zshrc: eval "$(launcher completion bash)"'
    made.add_argument("shell", choices=list(_SCRIPTS))
    return made


def main(argv: list[str]) -> int:
    """Print a shell's script, and return the exit status."""
    python, *rest = module_command("launcher.completion")
    ask = shlex.join([python, "-B", *rest])  # -B writes no bytecode
    print(_SCRIPTS[parser().parse_args(argv).shell].replace("ASK", ask), end="")
    return 0
