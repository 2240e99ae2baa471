#!/usr/bin/perl
# Prints the guest's listening sockets as `ss` does, and then an empty line, whenever they change.
# It ends with its input.
use strict;
use warnings;

$| = 1;

# Reading these costs far less than starting ss.
sub fingerprint {
    my $seen = '';
    for my $table (qw(tcp tcp6 udp udp6)) {
        open my $rows, '<', "/proc/net/$table" or next;
        <$rows>;
        while (<$rows>) {
            my ( $address, $state ) = (split)[ 1, 3 ];
            if ( $table =~ /tcp/ ) {
                last if $state ne '0A';    # listeners come first
            }
            elsif ( $state ne '07' ) {
                next;                      # a client's socket
            }
            $seen .= "$table $address\n";
        }
    }
    return $seen;
}

my $told = 'nothing';
while (1) {
    if ( ( my $now = fingerprint() ) ne $told ) {
        print `ss --no-header --listening --numeric --tcp --udp --processes`, "\n";
        $told = $now;
    }
    vec( my $input = '', 0, 1 ) = 1;
    exit if select( $input, undef, undef, 1 ) > 0;
}
