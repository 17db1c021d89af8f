"""The field's standard benchmarks of memory, arithmetic, storage and networks, each as a description.

Those of NVSHMEM, oneCCL and perftest follow the programs' source, and have not read a run on real hardware.
"""

from analysis.readers.reports import ReportFormat

_END = r"(?= *\n| *$)"  # a mark is searched for in many lines at once

STREAM = ReportFormat(
    name="stream/{kernel}",
    start=r"STREAM [vV]ersion \W",
    setting=r"(?:Number of )?(Array size|Threads)(?: counted)? *= *(\d+)",
    header=r"Function +(?:Best )?Rate \(?\w+/s\)? +(?:Avg|RMS) time",
    heading=r"Function|Rate \S+|\w+ time",
    row=r"(?:Copy|Scale|Add|Triad) *:",
    cell=r"[^\s:]+",
    parameters={"Function": "kernel"},
    gating={r"Rate \(?(\w+/s)": r"bandwidth \1"},
    shown={r"(\w+) time": r"\1_time s"},
    wrong="Failed Validation",
    awaits=[("Function +(Best|Rate)", "Solution Validates|Failed Validation", "its validation")],
)
BABELSTREAM = ReportFormat(
    name="babelstream/{kernel}",
    start=f"BabelStream{_END}",
    setting=r"(Implementation|Precision|Array size|Number of elements): ([^(]+)",
    header=r"Function +\w+/s(?:ec)? +Min \(sec\)",
    heading=r"(?<!\S)\w\S*",
    row=r"(?:Copy|Mul|Add|Triad|Dot|Nstream)(?:,| +[\di]|$)",
    parameters={"Function": "kernel"},
    figure=r"Bandwidth \((?P<heading>\w+/s)\): +(?P<value>\S+)",  # --triad-only
    gating={r"(\w+B)(?:ytes)?/s": r"bandwidth \1/s"},
    shown={"(Min|Max)": r"\1_time s", "Average": "avg_time s"},
    wrong=(_FAILED := r"Validation failed on (?:[abc]\[\]|sum)\.|FAILED validation of (?:[abc]\[|sum:)"),
    marks=_FAILED,
    awaits=[("Mul ", "Dot ", "its last kernel")],
)
BABELSTREAM_CSV = ReportFormat(
    name="",  # so that the names are those which any CSV file with these headings gets
    header=rf"function,num_times,n_elements,sizeof,\w+,min_runtime,max_runtime,avg_runtime{_END}",
    heading=r"\w+",
    row=r"[\w ]+,",
    cell=r"[^,]+",
    parameters={key: key for key in ("function", "num_times", "n_elements", "sizeof")},
    gating={f"max_(?i:{u})(ytes)?_per_sec": rf"\g<0> {u}/s" for u in ("MB", "MiB", "GB", "GiB", "TB", "TiB")},
    shown={r"\w+_runtime": r"\g<0> s"},
    awaits=[("Mul,", "Dot,", "its last kernel")],
)
HPL = ReportFormat(
    name="hpl",
    start=r"HPLinpack \d",
    setting=r"(SWAP|L1|U|EQUIL|ALIGN) +: (.+)",
    header=r"T/V +N +NB +P +Q +Time +Gflops",
    heading=r"T/V|\b(?!per|GPU)\w+",
    row=(_ROW := r"W[RC]?\d\w* +\d"),
    cell=r"(?<!\S)[^\s()]+(?!\S)",  # NVIDIA's build adds the rate of one GPU in brackets
    parameters={"T/V": "variant", "N": "N", "NB": "NB", "P": "P", "Q": "Q"},
    gating={"Gflops": "flops GFLOP/s"},
    shown={"Time": "time s"},
    wrong=r"\|\|Ax-b\|\|.*FAILED",
    checks_each_row=True,
    awaits=[(_ROW, r"\|\|Ax-b.*(PASS|FAIL)ED", "the residual check"), ("HPLinpack ", "Finished ", "its end")],
)
_SUFFIXES = {"Tflops": "flops TFLOP/s", "Gflops": "flops GFLOP/s", "GUPs": "updates GUP/s"}
_SUFFIXES |= {"usec": "latency us", "(?:GBs|GBytes|Copy|Scale|Add|Triad)": "bandwidth GB/s"}
_HEADLINES = r"(?:HPL|PTRANS|MPIRandomAccess|MPIFFT|StarDGEMM|StarSTREAM(?=_Triad)|RandomlyOrdered\w+)"
HPCC = ReportFormat(
    name="hpcc/{test}",
    start="This is the DARPA/DOE HPC Challenge",
    marks=r"Begin of (?:HPL|Summary) section\.|End of HPC Challenge tests",
    setting=r"^(CommWorldProcs|N|NB|P|Q)(?:=| +: +)(\d[\d ]*)",
    figure=r"(?=(?P<test>\w+STREAM_\w+|\w+(?=_)))"
    rf"(?P<heading>\w+_(?:{'|'.join(_SUFFIXES)}))=(?!-1$|0$)(?P<value>.*)",  # -1 or 0: it did not run
    gating={f"{_HEADLINES}_{suffix}": metric for suffix, metric in _SUFFIXES.items()},
    shown={rf"\w+_{suffix}": metric for suffix, metric in _SUFFIXES.items()},
    # RandomAccess is allowed to get up to 1% of its table wrong, and healthy runs do get a few wrong.
    wrong=r"Success=0|\w+_ErrorsFraction=(?:0\.0?[1-9]|1$)|Node\(s\) with error [1-9]|Found \d+ err.*failed"
    r"|Scaled residual: (?:\S+e\+|-?nan|inf)",
    doubtful=r"\w+_Errors=[1-9]",
    awaits=[("Begin of Summary", "End of Summary", "the end of its summary")],
)
HPCG = ReportFormat(
    name="hpcg",
    start=(_BANNER := rf"(?:Mini-Application Name: )?HPCG-Benchmark(?:{_END}| version)"),
    marks=(_RESULT := r"(?:Final Summary ?::)?HPCG result is[ :=]+(?=VALID with|INVALID)"),
    setting=r"(?:[\w ]+::)?(?:Distributed |Global |(?=Threads))(\w+)(?: per processes)?[:=] *(\d+)$",
    figure=rf"(?:{_RESULT}(?=VALID)|GFLOP/s Summary::(?=Raw))(?P<heading>[^:=\d]+)[:=]? *(?P<value>.*)",
    gating={"VALID with a GFLOP/s rating": "flops GFLOP/s"},
    shown={r"Raw (\w+)": r"raw_\1_flops GFLOP/s"},
    wrong=rf"{_RESULT}INVALID|(?:.*::)?Result[:=] *FAILED",
    awaits=[(_BANNER, _RESULT, "its verdict")],
)
IOR = ReportFormat(
    name="ior/{operation}",
    start=r"IOR-\d\S*: MPI Coordinated",
    setting=r"^(Test(?:ID)?|api|access|type|ordering [a-z ]+?|segments|tasks|clients)"
    r"(?: *[:=]|(?= \d+ started)) (\d+|[^(]+)"
    r"|^(Command) line| -(?:-([a-z][\w.-]+)(?:=(\w+))?|([eBYz]))(?!\S)",  # options that it does not list
    header=r"access +bw\(MiB/s\) ",
    title="Operation +Max",  # the summary, whose rows start as the table's do
    row=r"(?:write|read)(?: +[-\d]|$)",
    parameters={"access": "operation", "block(KiB)": "block_KiB", "xfer(KiB)": "transfer_KiB"},
    gating={r"bw\(MiB/s\)": "bandwidth MiB/s"},
    shown={"IOPS": "iops ops/s", r"Latency\(s\)": "latency s", r"(open|close|total)\(s\)": r"\1_time s"},
    wrong=(
        _FAILED
        := r"(?:WARNING|ERROR): [Ii]ncorrect data on (?:write|read) |\[\d+\] FAILED comparison of buffer"
    ),
    marks=_FAILED,
    # IO500, which always sets a stonewall, prints no summary.
    awaits=[("Command line(?!.*stoneWalling)", "Operation +Max|Run finished|Finished", "its summary")],
)
_GAP = r"[ (]+(?:\S+ [-+])?"  # between a heading and its unit; a PERF line has the value there
_TESTS = r"(?:shmem_\w+|device_reduc\w+|\w+_(?:device|on_stream))"
NVSHMEM = ReportFormat(
    name="nvshmem/{test}",
    marks=rf"&&&& PERF \w+___|(?:#|\| ){_TESTS}(?= *\n| +\|)",
    setting=r"(?:^min_size: .*?|\s)(ctas|threads per cta|datatype|atomic_op|dir): (\w+)",
    title=rf"(?:# *|\| |(?={_TESTS}))(?P<test>[A-Za-z]\w+)(?: +\| (?P<case>[^|]+)\|)?$",
    header=r"size\(B\) +(?:scope|count +type) |\| (?:size \(Bytes\)|threads per block) +\| +\w+ [\w/]+ +\|",
    heading=r"(?:type|scope)(?: +redop| +scope)*|\w+ ?\(.*?\)|\w+(?: [\w/]+)*",
    row=r"\| \d|\d+(?:  |$)",
    cell=r"(?:\d+-bit|[A-Za-z])\S*(?: +[A-Za-z_]\S*)*|[^\s|]+",  # the type, operator and scope make one cell
    parameters={"size(B)": "size", "size": "size", "threads": "size", "type": "case", "scope": "case"},
    figure=r"&&&& PERF(?: (?P<test>\w+?)___(?P<case>.*)___size__(?P<size>\d+)___"
    r"(?P<heading>\w+ (?P<value>\S+) .*))?",
    gating={f"(?:latency|time){_GAP}us": "latency us", f"(?:BW|Bandwidth){_GAP}GB": "bandwidth GB/s"},
    shown={"msgrate": "message_rate Mmsgs/s", "busbw": "bandwidth GB/s", r"(?!size)(\w+)\((\S+)\)": r"\1 \2"},
    sizeless=r"nvshmem/(?:barrier|sync)\w*_device",
)
ONECCL = ReportFormat(
    name="oneccl/{test}",
    start=(_TITLE := rf"# Benchmarking: (?P<test>(?i:all|bcast|broad|reduce|bw|band|lat)[a-z_ ]*){_END}"),
    title=_TITLE,
    setting=r"^(?:# #)?(datatype|reduction|processes): +(\w+)$",
    header=rf"#bytes +(?:#elem_count +)?#repetitions +(?:t_min.* stddev\[%\]|#usec\(lat|Mbytes/sec{_END})",
    parameters={"#bytes": "size"},
    gating={r"t_avg\[usec\]|#usec": "latency us", "Mbytes/sec": "bandwidth MB/s"},
    shown={r"(\w+)\[usec\]": r"\1 us", "stddev": "stddev %"},
    wrong=(_FAILED := r"[abr][a-z_ ]+: buf_idx \d|FAILED: iter_idx: |\(\d+\): .*: unexpected value$"),
    marks=_FAILED.replace("$", _END),
    awaits=[("#bytes.*stddev", "# All done|# Benchmarking", "its closing line")],  # pt2pt had none at first
)
_TEST = r"(?P<verb>(?:Send|RDMA_[WR]|Atomic)[\w ]*?) (?:Post List )?(?P<kind>BW|Latency) [\w ]*Test"
PERFTEST = ReportFormat(
    name="perftest/{verb}/{kind}",
    start=_TEST + _END,
    title=_TEST,
    setting=r"(?:Dual-port .*\s|Number of )?(Device|qps|Connection type|TX depth|Post List|Mtu) *: (\w+)",
    header=r"#bytes[ \t]+(?:#sl +)?#iterations[ \t]+(?:BW peak|t_min|t_avg)\[",
    heading=r"#\w+|tps average|\w[^[]*\[.*?\]",
    parameters={"#bytes": "size", "#sl": "sl"},
    # Until 2024 it printed MB/sec for the same 2^20 bytes a second. A run for a set time has no median.
    gating={r"BW average\[M": "bandwidth MiB/s", r"BW average\[Gb": "bandwidth Gb/s"}
    | {"t_typical": "latency us", r"t_avg\S+\s+tps": "t_avg us"},
    shown={r"BW peak\[M": "peak_bandwidth MiB/s", r"BW peak\[Gb": "peak_bandwidth Gb/s"}
    | {r"MsgRate\[": "message_rate Mmsgs/s", "t_(min|max|avg)": r"\g<0> us", r"([\d.]+)% perc": r"p\1 us"},
    wrong=(_FAILED := "VALIDATION: FAILED.* first at QP "),
    marks=_FAILED,
    awaits=[("#bytes", "-{20}", "the line below its table")],
)
FORMATS = (STREAM, BABELSTREAM, BABELSTREAM_CSV, HPL, HPCC, HPCG, IOR, NVSHMEM, ONECCL, PERFTEST)
