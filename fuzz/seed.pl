#!/usr/bin/env perl
# Seeds the corpora from the repository's files and statements, and makes a dictionary for each from its parsers' words.
use v5.36;
no warnings 'experimental::for_list';
use Digest::MD5 'md5_hex';

sub slurp ($path) { local (@ARGV, $/) = $path; <> }
sub tracked ($paths) { split /\n/, `git ls-files $paths` }

sub save ($name, $bytes) {
    open my $file, '>', "fuzz/corpus/$name" or die "$name: $!";
    print $file $bytes;
}
sub seed ($corpus, @fields) { save "$corpus/" . md5_hex(@fields), join "\t", @fields }

my %options = (
    csv => ['star=', 'skipMalformedRows=true blockSize=64', 'columnsArray=true', 'escape=\\ comment=#'],
    json => ['star=', 'skipMalformedJSONRecords=true blockSize=64', 'allTextMode=true escapeAnyChar=true'],
    parquet => [],
);
for my $path (tracked 'samples tests/data') {
    my ($format) = $path =~ /(\w+)$/;
    seed $format, "$format $_\n" . slurp $path for $options{$format} ? ('', $options{$format}->@*) : ();
}

my $quoted = qr/'(?:[^']|'')*'/;
my $literal = qr/$quoted|-?\b\d[\d.]*/;
my $argument = qr/(?:\w+ )?(?:$literal)(?:::\w+)?/;
my $call = qr/\b((?:format|jsonb_path_|regexp_|substring|to_)\w*)\(($argument(?:, $argument)+)\)/i;
my %operators = (LIKE => '~~', ILIKE => '~~*', 'SIMILAR TO' => 'substring');
sub unquoted ($text) { map { s/^'|'$//gr =~ s/''/'/gr } $text =~ /$literal/g }

for my $sql (map { slurp($_) =~ /^(?:query|statement).*\n((?:(?!----).+\n)+)/mg } tracked 'tests/sql') {
    seed 'sql', 'sql', $sql;
    seed 'values', 'value', unquoted $_ for $sql =~ /$quoted/g;
    for my ($name, $arguments) ($sql =~ /$call/g) {
        seed 'patterns', lc $name, unquoted $arguments;
    }
    for my ($text, $operator, $pattern) ($sql =~ /($quoted) (~\*?|I?LIKE|SIMILAR TO) ($quoted)/g) {
        seed 'patterns', $operators{$operator} // $operator, unquoted("$text $pattern"), $operator =~ /TO/ ? '#' : ();
    }
}

# The binary forms of an array of integers and of a numeric, and what the statements have too little of.
seed 'values', 'value', $_ for pack('N*', 2, 0, 23, 1, 1, 1, 1, 4, 7), pack('n*', 2, 0, 0, 2, 1, 5000);
seed 'patterns', split /;/ for split /\n/, <<'END';
to_char;2024-02-29 12:34:56.789+01;FMDay DDth Mon IYYY-IW HH12:MI:SS.US AM TZH:TZM J RM CC Y,YYY
to_char;2024-02-29 12:34:56.789;EEE, d MMM yyyy 'at' hh:mm:ss.SSS a Z xxxx-ww
to_char;-1 year 2 days 03:04:05;YYYY MM DDD HH24 SSSS
to_char;-1234.567;FM9G999D99V9PR RN 9.9EEEE
to_char;-1234.567;#,##0.0#E0%
to_timestamp;2024-060 12:34:56.7 pm +01 BC;YYYY-DDD HH:MI:SS.FF3 am TZH BC
to_timestamp;Thu, 29 Feb 24 12:34:56.789 +0100;EEE, d MMM yy HH:mm:ss.SSS Z
to_date;2024 9 4 21 2460370;IYYY IW ID CC J
to_number;<1,234.56>;9G999D99PR
to_number;1,234.5E2;#,##0.0E0
format;%2$-10s %1$*2$I %L;a;5
regexp_replace;abab cd;(?i)(a|b){1,3}?\1(?=\s)[[:alpha:]c-e]*\y;<\1\&$1>
regexp_matches;aa bb;(\w)\1(?<!x)|(?:b+)$;g
jsonb_path_query;{"a": [1.5, "2024-01-01", {"b": null}]};$.a[0 to last] ? (@ like_regex "2" flag "i").datetime("YYYY")
jsonb_path_query;{"a": [1.5, "2"]};strict -$.**{1 to 2}.decimal(5, 2).floor() % 3 + $.keyvalue() ? (exists(@.b)).size()
END

my @extremes = qw(2147483647 4294967296 9223372036854775807 1e308 \xc3\xa9 \xf0\x9f\x98\x80);
my %sources = (
    csv => 'storage/src/formats/csv', json => 'storage/src/formats/json', sql => 'planner/src/parse',
    values => 'sql/src/datetime sql/src/io sql/src/json sql/src/numeric',
    patterns => 'sql/src/library/formatting sql/src/pattern sql/src/json/path',
);
for my $corpus (map { m{(\w+)$} } grep { -d } glob 'fuzz/corpus/*') {
    my @words = map { slurp($_) =~ /"([\w.,:+-]{1,20})"/ag } $sources{$corpus} ? tracked $sources{$corpus} : ();
    my %distinct = map { $_ => 1 } @words, @extremes;
    save "$corpus.dict", join '', map { "\"$_\"\n" } sort keys %distinct;
}
