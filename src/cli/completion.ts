// Shell completion. Each shell's script only passes the words back to `coppice completion`, which knows the commands.

import type { Command } from 'commander';

export const SCRIPTS = {
  bash: `_coppice() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do [ -z "$word" ] || COMPREPLY+=("$word"); done \\
    < <(coppice completion bash -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _coppice coppice`,
  zsh: `_coppice() {
  local -a found=(\${(f)"$(coppice completion zsh -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _coppice coppice`,
  fish: `function __coppice_finds
  set -g __coppice_found (coppice completion fish -- (commandline -opc)[2..] "$(commandline -ct)" 2>/dev/null | string match -v '')
  set -q __coppice_found[1]
end
complete -c coppice --no-files -n __coppice_finds -a '$__coppice_found'`,
};

/** What the last of `words` may become. If nothing fits, the shell offers files. */
export async function candidates(
  program: Command,
  words: string[],
  installations: () => Promise<string[]>,
): Promise<string[]> {
  const begun = words.at(-1) ?? '';
  const all = await choicesAfter(program, words.slice(0, -1), begun.startsWith('-'), installations);
  return all.filter((choice) => choice.startsWith(begun));
}

async function choicesAfter(
  program: Command,
  words: string[],
  isFlag: boolean,
  installations: () => Promise<string[]>,
): Promise<readonly string[]> {
  let [command, given] = [program, 0];
  for (let index = 0; index < words.length; index++) {
    const word = words[index] as string;
    const option = command.options.find(({ short, long }) => word === short || word === long);
    if (option?.required && ++index === words.length) return option.argChoices ?? [];
    if (word.startsWith('-')) continue;
    const inner = command.commands.find((each) => each.name() === word);
    if (inner) command = inner;
    else given++;
  }
  const help = command.createHelp();
  if (isFlag) return [...help.visibleOptions(command), ...program.options].flatMap(({ long }) => long ?? []);
  if (command.commands.length > 0) return help.visibleCommands(command).map((each) => each.name());
  const argument = command.registeredArguments[given];
  return argument?.name() === 'NAME' ? installations() : (argument?.argChoices ?? []);
}
