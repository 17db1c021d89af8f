# `perl rank_meter.pl FOLDER COMMAND...`: runs one rank, and leaves its MeterReport (see meter.py) in FOLDER.
#
# Only a process's parent learns what it used, and under srun that is slurmstepd. This stands in between.
# It is in Perl, with no modules, since that starts in a millisecond and is in most container images.
# The rank keeps its descriptors, variables and signals, and this ends the way that the rank did.

my ($folder, @command) = @ARGV;
delete $ENV{PERL_BADLANG} if $ENV{PERL_BADLANG} eq "";

# The numbers of system calls, by the machine in an ELF header: x86-64, AArch64 and POWER.
# Only those of x86-64 have been run.
my %CALLS = (62 => [14, 128, 157, 98, 228], 183 => [135, 137, 167, 165, 113], 21 => [174, 176, 171, 77, 246]);
my ($SIGPROCMASK, $SIGTIMEDWAIT, $PRCTL, $GETRUSAGE, $CLOCK_GETTIME) =
    @{ $CALLS{ unpack "x18 v", slurp("/proc/self/exe") . "\0" x 20 } or become_rank() };
my ($SIG_SETMASK, $SIGCHLD, $WNOHANG, $SET_DUMPABLE, $SET_CHILD_SUBREAPER) = (2, 17, 1, 4, 36);
my ($MONOTONIC, $OWN_CPU_TIME, $RUSAGE_CHILDREN, $TICKS_A_SECOND) = (1, 2, -1, 100);
# Slurm itself logs TERM. CHLD, CONT, TSTP and WINCH ask no program to stop early.
my %UNREMARKED = map { $_ => 1 } 15, 17, 18, 20, 28;

my ($all_signals, $usual_mask) = ("\xff" x 8, "\0" x 8);
my %listed = map { $_ => 1 } entries("/proc");
my (%ours, %names, %threads, $samples, $memory, $status, $witness, $lifeline);

syscall $SIGPROCMASK, $SIG_SETMASK, $all_signals, $usual_mask, 8;
syscall $PRCTL, $SET_CHILD_SUBREAPER, 1, 0, 0, 0;
new_witness();
my $rank = fork;
if (!$rank) {
    syscall $SIGPROCMASK, $SIG_SETMASK, $usual_mask, 0, 8;
    become_rank();
}
$SIG{CHLD} = "DEFAULT";
# Opened now, so that a slow file system works while the rank does.
open my $report, ">", "$folder/$ENV{SLURM_PROCID}";

my $began = clock($MONOTONIC);
my $due = $began + 0.01;
until (defined $status) {
    my $signal = next_signal($due - clock($MONOTONIC));
    pass_on($signal) if $signal > 0 && $signal != $SIGCHLD;
    while ((my $pid = waitpid -1, $WNOHANG) > 0) {
        $status = $? if $pid == $rank;
        undef $witness if $pid == $witness;
    }
    next if defined $status or (my $now = clock($MONOTONIC)) < $due;
    my ($spent, $age) = (clock($OWN_CPU_TIME), $now - $began);
    sample();
    $due = $now + least(2 * $age, most(0.1, least($age / 5, 1), 300 * (clock($OWN_CPU_TIME) - $spent)));
}
if (!$status) {    # a rank that has aborted is about to be killed, and Slurm must first hear how it ended
    write_report();
    end_witness();
}
if (my $signal = $status & 127) {
    my $others = pack "Q", ~(1 << $signal - 1);
    syscall $PRCTL, $SET_DUMPABLE, 0, 0, 0, 0;    # the core file is the rank's
    $SIG{$_} = "DEFAULT" for grep { $SIG{$_} } keys %SIG;
    syscall $SIGPROCMASK, $SIG_SETMASK, $others, 0, 8;
    kill $signal, $$;
    exit 128 + $signal;
}
exit $status >> 8;

sub become_rank {
    exec { $command[0] } @command;
    my $error = $!;
    exec { "./$command[0]" } @command if $command[0] !~ m{/};    # srun looks there too
    print STDERR "launcher: cannot start $command[0]: $error\n";
    exit 127;
}

# Slurm signals every process of a step, or with proctrack/cgroup only those that it started. The rank must
# get each signal once. The witness is an idle child: a signal that has reached it has reached the rank too.
sub pass_on {
    my @signals = @_;
    select undef, undef, undef, 0.05;    # for the sender to get round to all
    while ((my $signal = next_signal(0)) > 0) { push @signals, $signal }
    my ($pending) = slurp("/proc/$witness/status") =~ /^ShdPnd:\s*(\w+)/m;
    end_witness();
    new_witness();
    kill $_, $rank for grep { $_ != $SIGCHLD && !(hex($pending) >> $_ - 1 & 1) } @signals;
}

sub new_witness {
    pipe my $end, $lifeline;
    return if $witness = fork or !defined $witness;
    close $lifeline;
    sysread $end, my $nothing, 1;    # returns if the meter is killed
    kill "KILL", $$;
}

sub end_witness {
    waitpid $witness, 0 if $witness && kill "KILL", $witness;
}

sub next_signal {
    my $seconds = most(@_, 0);
    my $timeout = pack "q2", $seconds, 1e9 * ($seconds - int $seconds);
    my $signal = syscall $SIGTIMEDWAIT, $all_signals, my $about = "\0" x 128, $timeout, 8;
    print STDERR "launcher: Slurm sent signal $signal to this rank\n"    # for stopped_steps.py
        if $signal > 0 && !$UNREMARKED{$signal} && unpack("x16 l", $about) == getppid;
    return $signal;
}

sub sample {
    find_descendants();
    my $sum = 0;
    for my $pid (keys %ours) {
        my $text = slurp("/proc/$pid/status");
        $names{$1} = 1 if $text =~ /^Name:\t([\w.-]+)$/m;
        $sum += 1024 * $1 if $text =~ /^VmHWM:\s*(\d+)/m;
        for my $thread (entries("/proc/$pid/task")) {
            $threads{$thread} = [$1, $2] if slurp("/proc/$pid/task/$thread/schedstat") =~ /^(\d+) (\d+)/;
        }
    }
    ($samples, $memory) = ($samples + 1, most($memory, $sum));
}

sub find_descendants {
    my @now = entries("/proc");
    my %parents = map { slurp("/proc/$_/status") =~ /^PPid:\s*(\d+)/m ? ($_, $1) : () }
        grep { !$listed{$_} && $_ != $witness } @now;
    %listed = ();
    @listed{@now} = (1) x @now;
    delete @ours{ grep { !$listed{$_} } keys %ours };
    while (my @found = grep { $parents{$_} == $$ || $ours{ $parents{$_} } } keys %parents) {
        @ours{@found} = delete @parents{@found};
    }
}

sub write_report {
    syscall $GETRUSAGE, $RUSAGE_CHILDREN, my $usage = "\0" x 144;
    my @usage = unpack "q18", $usage;
    my ($cpu_time, $switches) = ($usage[0] + $usage[2] + ($usage[1] + $usage[3]) / 1e6, $usage[17]);
    my $own_text = slurp("/proc/thread-self/io");
    my %io = $own_text ? slurp("/proc/self/io") =~ /(\w+): (\d+)/g : ();
    my %own = $own_text =~ /(\w+): (\d+)/g;
    $own{rchar} += length $own_text;
    $io{$_} -= $own{$_} for keys %io;

    find_descendants();
    for my $pid (keys %ours) {    # what the rank has left running is not in the kernel's sums
        my ($after_name) = slurp("/proc/$pid/stat") =~ /.*\) (.*)/s;
        $cpu_time += $_ / $TICKS_A_SECOND for (split " ", $after_name)[11 .. 14];
        for my $thread (entries("/proc/$pid/task")) {
            $switches += $1 if slurp("/proc/$pid/task/$thread/status") =~ /^nonvoluntary\w+:\s*(\d+)/m;
        }
        my %more = slurp("/proc/$pid/io") =~ /(\w+): (\d+)/g or %io = ();
        $io{$_} += $more{$_} for keys %io;
    }
    my ($running, $waiting) = (0, 0);
    ($running, $waiting) = ($running + $_->[0] / 1e9, $waiting + $_->[1] / 1e9) for values %threads;
    printf $report '{"cpu_time": %f, "switches": %d, "io": {%s}, "largest": %d, "samples": %d, "memory": %d, '
        . '"seen_running": %f, "seen_waiting": %f, "names": [%s]}',
        $cpu_time, $switches, join(", ", map {qq("$_": $io{$_})} keys %io), 1024 * $usage[4], $samples,
        $memory, $running, $waiting, join(", ", map {qq("$_")} keys %names);
    close $report;
}

sub clock {
    syscall $CLOCK_GETTIME, 0 + $_[0], my $time = "\0" x 16;
    my ($seconds, $nanoseconds) = unpack "q2", $time;
    return $seconds + $nanoseconds / 1e9;
}

sub entries {
    opendir my $listing, $_[0] or return;
    return grep {/^\d/} readdir $listing;
}

sub slurp {
    open my $file, "<:unix", $_[0] or return "";
    sysread $file, my $text, 16384;
    return $text // "";
}

sub least { (sort { $a <=> $b } @_)[0] }
sub most { (sort { $a <=> $b } @_)[-1] }
