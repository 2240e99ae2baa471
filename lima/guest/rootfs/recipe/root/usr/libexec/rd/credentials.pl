#!/usr/bin/perl
# The Docker credential helper "rd". It puts each question to the `rd docker` or `rd nerdctl` on the host
# that started its client, whose answer is an exit status in one digit and then the output.
use strict;
use warnings;
use Socket qw(AF_UNIX SOCK_STREAM SHUT_WR pack_sockaddr_un);

my $action = shift // '';
socket( my $host, AF_UNIX, SOCK_STREAM, 0 ) or die "$!\n";
if ( !$ENV{RD_CREDENTIALS} || !connect( $host, pack_sockaddr_un( $ENV{RD_CREDENTIALS} ) ) ) {
    my %answers = ( list => '{}', get => 'credentials not found in native keychain' );
    print $answers{$action} // 'the guest keeps no login; use `rd docker` on the host';
    exit( $action ne 'list' );
}
local $/;
print {$host} "$action\n", $action eq 'list' ? () : <STDIN>;
$host->flush;
shutdown $host, SHUT_WR;
my ( $status, $output ) = <$host> =~ /^(\d)(.*)/s or die "rd did not answer\n";
print $output;
exit $status;
