#!/usr/bin/perl
# Carries datagrams over standard input and output, as SSH has no UDP.
# A frame is a flow's number, an IPv4 address, a port, a length and the data. Port 0 ends the flow.
use strict;
use warnings;
use Socket qw(AF_INET SOCK_DGRAM MSG_DONTWAIT pack_sockaddr_in);

my $HEADER = 12;
my ( $pending, %sockets ) = ('');
$| = 1;

sub pass_on {
    my ( $flow, $address, $port, $data ) = @_;
    return delete $sockets{$flow} if $port == 0;
    if ( !$sockets{$flow} ) {
        socket( my $socket, AF_INET, SOCK_DGRAM, 0 ) or return;
        connect( $socket, pack_sockaddr_in( $port, $address ) ) or return;
        $sockets{$flow} = $socket;
    }
    return send( $sockets{$flow}, $data, MSG_DONTWAIT );
}

while (1) {
    my $ready = '';
    vec( $ready, $_, 1 ) = 1 for 0, map { fileno $_ } values %sockets;
    select( $ready, undef, undef, undef ) > 0 or next;

    for my $flow ( grep { vec $ready, fileno $sockets{$_}, 1 } keys %sockets ) {
        defined recv( $sockets{$flow}, my $data, 65535, MSG_DONTWAIT ) or next;
        print pack( 'N x6 n/a', $flow, $data );
    }
    vec( $ready, 0, 1 ) or next;
    sysread( STDIN, $pending, 1 << 17, length $pending ) or exit;
    while ( length $pending >= $HEADER && length $pending >= ( my $size = $HEADER + unpack 'x10 n', $pending ) ) {
        pass_on( unpack 'N a4 n n/a', substr $pending, 0, $size, '' );
    }
}
