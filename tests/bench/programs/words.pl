# Work for an interpreter: formatting, hashes, a sort with a callback and regular expressions.
use strict;
use warnings;

my ($seed, $total) = (1, 0);
sub next_word {
    $seed = ($seed * 1103515245 + 12345) % 2147483648;
    return sprintf 'w%x', $seed >> 18;
}
for (1 .. 80) {
    my %count;
    $count{next_word()}++ for 1 .. 10_000;
    my $text = join ' ', sort { $count{$b} <=> $count{$a} or $a cmp $b } keys %count;
    $total += $text =~ s/(\d+)a/<$1>/g;
}
print "$total\n";
