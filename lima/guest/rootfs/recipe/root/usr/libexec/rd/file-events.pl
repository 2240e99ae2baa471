#!/usr/bin/perl
# Whenever the running containers change, prints the OCI configuration of each on a line, and then an empty line.
# Takes paths that have changed on the host, each ended by a NUL, and has the kernel tell their watchers.
use strict;
use warnings;
use Fcntl qw(O_WRONLY O_NONBLOCK O_NOFOLLOW);

# sharefs lets nothing that these groups do reach the host.
my ( $REPEATS_SAVE, $REPEATS_REMOVAL ) = ( 2000000001, 2000000002 );
my ( $SYS_utimensat, $SYS_statfs ) = -d '/usr/lib/aarch64-linux-gnu' ? ( 88, 43 ) : ( 280, 137 );
my ( $AT_FDCWD, $AT_SYMLINK_NOFOLLOW, $UTIME_OMIT ) = ( -100, 0x100, ( 1 << 30 ) - 2 );
$| = 1;

sub list_containers {
    opendir my $tasks, '/run/containerd/io.containerd.runtime.v2.task' or return;
    my @configs;
    for my $space ( map {"/run/containerd/io.containerd.runtime.v2.task/$_"} grep { !/^\./ } readdir $tasks ) {
        opendir my $bundles, $space or next;
        push @configs, grep { -e "$_/init.pid" } map {"$space/$_"} grep { !/^\./ } readdir $bundles;
    }
    return map {"$_/config.json"} sort @configs;
}

# Anywhere but on a share these calls would be real, as they would while sharefs is being restarted.
# Holding the folder as the working one keeps that from changing after the look.
sub enter_share {
    my ($folder) = @_;
    my ( $FUSE_SUPER_MAGIC, $info, $here ) = ( 0x65735546, "\0" x 256, '.' );
    return chdir($folder) && syscall( $SYS_statfs, $here, $info ) == 0 && unpack( 'q', $info ) == $FUSE_SUPER_MAGIC;
}

sub repeat {
    my ( $folder, $name ) = shift =~ m{^(.*/)([^/]+)\z}s or return;
    $) = $REPEATS_SAVE;
    enter_share($folder) or return;
    if ( !lstat $name ) {
        $) = $REPEATS_REMOVAL;
        return unlink $name;
    }
    # A change of this one time is a "modify" event. Some watchers wait for a "close after writing" instead.
    # A program gets none: while it is open for writing, nobody can run it.
    my ( $regular, $times ) = ( -f _ && !( ( stat _ )[2] & oct 111 ), pack 'q4', 0, $UTIME_OMIT, ( stat _ )[9], 0 );
    syscall $SYS_utimensat, $AT_FDCWD, $name, $times, $AT_SYMLINK_NOFOLLOW;
    return $regular && sysopen my $file, $name, O_WRONLY | O_NONBLOCK | O_NOFOLLOW;
}

my ( $told, $pending ) = ( 'nothing', '' );
while (1) {
    my @configs = list_containers();
    if ( "@configs" ne $told ) {
        for (@configs) {
            open my $config, '<', $_ or next;
            print map( {tr/\n//dr} <$config> ), "\n";
        }
        print "\n";
        $told = "@configs";
    }
    vec( my $input = '', 0, 1 ) = 1;
    select( $input, undef, undef, 0.5 ) > 0 or next;
    sysread( STDIN, $pending, 1 << 16, length $pending ) or exit;
    while ( $pending =~ s/^([^\0]*)\0// ) {
        repeat("$1");
    }
    chdir '/';
}
