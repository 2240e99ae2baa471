#!/usr/bin/perl
# Serves the host on a virtio-serial port, which works without SSH and while the disks are frozen.
# A request is "TOKEN NAME [ARGUMENT]". Its answer is the token, and then the problem if there is one.
# It stays resident, as starting a program right after a resume is slow under software emulation.
use strict;
use warnings;
use Fcntl qw(F_SETFL F_SETOWN O_NONBLOCK O_RDWR);

my ( $FIFREEZE, $FITHAW, $O_ASYNC, $SIGIO_SET ) = ( 0xC0045877, 0xC0045878, 0x2000, pack 'Q', 1 << 28 );
my ( $SYS_rt_sigprocmask, $SYS_rt_sigtimedwait, $SYS_settimeofday ) = -d '/usr/lib/aarch64-linux-gnu' ? ( 135, 137, 170 ) : ( 14, 128, 164 );
my @disks = ( '/var/lib/rd', '/' );

sub content {
    open my $file, '<', shift or return '';
    local $/;
    return <$file> // '';
}

sub entries {
    my ($folder) = @_;
    opendir my $list, $folder or return;
    return map {"$folder/$_"} grep { !/^\./ } readdir $list;
}

# within(SECONDS, TEST)
sub within {
    my ( $seconds, $test ) = @_;
    for ( 1 .. $seconds * 200 ) {
        return 1 if $test->();
        select undef, undef, undef, 0.005;
    }
    return 0;
}

sub processes_of {
    my @pids = split ' ', content("/sys/fs/cgroup/rd.slice/$_[0].service/cgroup.procs");
    return map { content("/proc/$_/stat") =~ /\((.*)\) \S (\d+)/s ? { pid => $_, name => "$1", parent => $2 } : () } @pids;
}

sub sessions {
    return grep { $_->{name} ne 'ssh-server' && $_->{name} ne 'sshd' } processes_of('rd-ssh');
}

sub any_container_has {
    my ( $file, $text ) = @_;
    return scalar grep { index( content("$_/$file"), $text ) >= 0 } entries('/var/lib/docker/containers');
}

sub containers_run {
    my @pids = map { content("$_/init.pid") || () } map { entries($_) } entries('/run/containerd/io.containerd.runtime.v2.task');
    return grep( { -e "/proc/$_" } @pids ) || any_container_has( 'config.v2.json', '"Restarting":true' );
}

# Their connections would not survive a save, and they would never hear of it.
sub end_sessions {
    for my $signal ( 'TERM', 'KILL' ) {
        kill $signal, map { $_->{pid} } sessions();
        return if within( 5, sub { !sessions() } );
    }
}

sub share_keepers {
    return map { $_->{name} eq 'sharefs' ? $_->{pid} : () } processes_of('rd-shares');
}

# An open file would keep its 9p mount, so that it could be neither saved nor mounted again.
sub check_shares_unused {
    my $in_use = sub {
        my $device = ( stat "/proc/$_[0]/cwd" )[0] // return 0;
        return grep { ( ( stat $_ )[0] // 0 ) == $device } entries("/proc/$_[0]/fd");
    };
    within( 2, sub { !grep { $in_use->($_) } share_keepers() } ) or die "a program in the guest has a shared file open\n";
}

# The working folder of a sharefs is the root of its 9p mount, or else one that has been removed.
sub set_shares {
    my ($attached) = @_;
    my $wanted = $attached ? qr{^/\z} : qr{\(deleted\)\z};
    my $behind = sub { grep { ( readlink("/proc/$_/cwd") // '' ) !~ $wanted } share_keepers() };
    kill $attached ? 'USR2' : 'USR1', $behind->();
    within( 20, sub { !$behind->() } ) or die "a share does not follow\n";
}

sub on_disk {
    my ( $path, $request ) = @_;
    open my $disk, '<', $path or return 0;
    return ioctl $disk, $request, 0;
}

# An earlier life of this program may have left it so.
my $dormant = 1;

sub quiesce {
    $dormant = 1;
    end_sessions();
    check_shares_unused();
    set_shares(0);
    # Freezing also writes out all that is pending, so the disks are whole without the saved memory.
    on_disk( $_, $FIFREEZE ) or die "cannot freeze $_: $!\n" for @disks;
}

sub wake {
    return if !$dormant;
    on_disk( $_, $FITHAW ) for reverse @disks;
    set_shares(1);
    $dormant = 0;
}

# Such a container starts at a boot even if it was stopped by hand.
sub boot_starts_containers { any_container_has( 'hostconfig.json', '"RestartPolicy":{"Name":"always"' ) }

sub wind_down {
    my $report = qx(/usr/libexec/rd/wind-down @_ 2>&1);
    die "$report\n" if $?;
}

# resolve_at(PORT), which is on the host's loopback.
sub resolve_at {
    open my $file, '>', '/run/rd/resolver' or die "cannot name the resolver: $!\n";
    print $file "server=192.168.5.2#$_[0]\n";
    close $file or die "cannot name the resolver: $!\n";
    kill 'HUP', map { $_->{pid} } processes_of('rd-dns');
}

my $slept = 0;

my %requests = (
    idle => sub {
        die "a container is running\n" if containers_run();
        die "a program was left running\n" if grep { $_->{parent} == 1 && $_->{name} ne 'sshd-session' } sessions();
        check_shares_unused();
    },
    sleep => sub {
        die "a container is running\n" if containers_run();
        $slept = 1;
        quiesce();
    },
    stop => sub {
        $slept = 0;
        end_sessions();
        wind_down( containers_run() || boot_starts_containers() ? 'engine' : () );
        quiesce();
    },
    # A guest that was stopped in its sleep makes up for that now.
    start => sub {
        eval { wind_down('engine'); 1 } or warn "<3>$@" if $slept && boot_starts_containers();
        $slept = 0;
    },
    wake     => \&wake,
    resolver => \&resolve_at,
    time => sub {
        my $time = pack 'q2', int( $_[0] / 1e6 ), $_[0] % 1e6;
        syscall( $SYS_settimeofday, $time, 0 ) == 0 or die "cannot set the clock: $!\n";
    },
);

my ($device) = grep { content("$_/name") eq "rd.power\n" } entries('/sys/class/virtio-ports');
sysopen my $port, '/dev/' . ( $device =~ s{.*/}{}r ), O_RDWR or die "cannot open the port: $!\n";
# No read can wait for the host to connect, but the port signals that, as it does input.
syscall $SYS_rt_sigprocmask, 0, $SIGIO_SET, 0, 8;
fcntl $port, F_SETOWN, 0 + $$;
fcntl $port, F_SETFL,  O_NONBLOCK | $O_ASYNC;

my $pending = '';
while (1) {
    my $count = sysread $port, $pending, 4096, length $pending;
    while ( $pending =~ s/^(.*)\n// ) {
        my ( $token, $name, @arguments ) = split ' ', $1;
        my $problem = eval { $requests{$name}->(@arguments); 1 } ? '' : join ' ', split ' ', $@;
        syswrite $port, "$token $problem\n";
    }
    next if $count;
    # A host that has hung up is saving nothing.
    if ( defined $count ) {
        $pending = '';
        eval { wake(); 1 } or warn "<3>$@";
    }
    syscall $SYS_rt_sigtimedwait, $SIGIO_SET, 0, 0, 8;
}
