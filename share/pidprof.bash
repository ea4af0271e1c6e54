# Bash completion for pidprof. Options are taken from --help, so that they never fall behind.

_pidprof() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local commands='record report dump top objects heap maps' command=record words=
	local program=${1/#\~\//$HOME/}
	[[ $COMP_CWORD -gt 1 && " $commands " == *" ${COMP_WORDS[1]} "* ]] && command=${COMP_WORDS[1]}
	[[ $current == = ]] && current=
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	COMPREPLY=()

	# With no words, bash falls back to file names.
	if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
		[[ $previous == -- && $current != */* ]] && mapfile -t COMPREPLY < <(compgen -c -- "$current" | sort -u)
		return
	fi
	case $previous in
	-o | --output | --output-dir | --base | --policy | --debug-files | --core | --root | --cgroup) return ;;
	-f | --format)
		words='stats top-down bottom-up dot svg png pdf html folded pprof pstats callgrind speedscope csv'
		case $command in
		record) words+=' trace' ;;
		heap) words+=' heap' ;;
		report) words+=' trace heap' ;;
		dump) words='text json' ;;
		esac
		;;
	--frames) words='mixed python native' ;;
	--names) words='short full' ;;
	--trigger) words='stall= cpu= rss=' && compopt -o nospace 2>/dev/null ;;
	--engine) words='auto ptrace perf' ;;
	--sort) words='cumulative self' ;;
	--by)
		local time='cpu wall gil samples' heap='bytes count allocated allocations committed growth'
		local maps='size resident proportional swapped committed'
		case $command in
		record | top) words=$time ;;
		objects) words='bytes count' ;;
		heap) words=$heap ;;
		maps) words="$maps dumped" ;;
		*) words="$time $heap ${maps% committed} dumped" ;;
		esac
		;;
	*)
		if [[ $current == -* ]]; then
			words=$("$program" "$command" --help | sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p')
		elif [[ $previous == -* && $previous != -p && $previous != --pid ]] &&
			"$program" "$command" --help | grep -Eq -- "^ +($previous, --[a-z-]+|(-., )?$previous)="; then
			compopt +o default 2>/dev/null # a value that cannot be guessed
		elif [[ $command != report ]]; then
			words=$(cd /proc && echo [0-9]*)
			[[ $COMP_CWORD -eq 1 && $current != [0-9]* ]] && words=$commands
		fi
		;;
	esac
	[[ $command == dump && ($previous == -f || $previous == --format) ]] && words='text json'
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _pidprof pidprof
