// Browses and queries through libpq. Its arguments are a connection string and a query.

#include <libpq-fe.h>

#include <array>
#include <cstdio>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace {

using Connection = std::unique_ptr<PGconn, decltype(&PQfinish)>;
using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

constexpr int text_format = 0;
constexpr int binary_format = 1;

void require(bool succeeded, PGconn* connection) {
    if (!succeeded) throw std::runtime_error(PQerrorMessage(connection));
}

void print_value(std::string_view value, int format) {
    if (format == text_format) {
        std::cout << value;
        return;
    }
    for (unsigned char byte : value) std::printf("%02x", byte);
}

// Takes ownership of the result.
void print(PGresult* given) {
    const Result owner(given, PQclear);
    const char* state = PQresultErrorField(given, PG_DIAG_SQLSTATE);
    std::cout << PQresStatus(PQresultStatus(given)) << ' ' << (state ? state : PQcmdStatus(given)) << '\n';
    for (int i = 0; i < PQnparams(given); ++i) std::cout << '$' << PQparamtype(given, i) << '\n';
    for (int column = 0; column < PQnfields(given); ++column) {
        std::cout << PQfname(given, column) << ' ' << PQftype(given, column) << ' ' << PQfsize(given, column) << ' '
                  << PQfmod(given, column) << ':';
        for (int row = 0; row < PQntuples(given); ++row) {
            std::cout << (PQgetisnull(given, row, column) ? " NULL" : " ");
            const auto length = static_cast<std::size_t>(PQgetlength(given, row, column));
            print_value({PQgetvalue(given, row, column), length}, PQfformat(given, column));
        }
        std::cout << '\n';
    }
}

void print_pending(PGconn* connection) {
    while (PGresult* result = PQgetResult(connection)) print(result);
}

void pass_parameters(PGconn* connection) {
    const char* query = "SELECT customer FROM orders WHERE total > $1 AND placed > $2 ORDER BY id";
    print(PQprepare(connection, "recent", query, 0, nullptr));
    print(PQdescribePrepared(connection, "recent"));
    const std::array<char, 8> fifty{0, 0, 0, 0, 0, 0, 0, 50};
    const std::array values{fifty.data(), "2024-01-10"};
    const std::array lengths{static_cast<int>(fifty.size()), 0};
    const std::array formats{binary_format, text_format};
    print(PQexecPrepared(connection, "recent", 2, values.data(), lengths.data(), formats.data(), text_format));
}

// The second statement fails, so the third is skipped.
void run_pipeline(PGconn* connection) {
    const std::array queries{"SELECT 1 AS one", "SELECT nothing", "SELECT 3"};
    require(PQenterPipelineMode(connection), connection);
    for (const char* query : queries) {
        require(PQsendQueryParams(connection, query, 0, nullptr, nullptr, nullptr, nullptr, text_format), connection);
    }
    require(PQpipelineSync(connection), connection);
    for (std::size_t i = 0; i < queries.size(); ++i) print_pending(connection);
    print(PQgetResult(connection));
    require(PQexitPipelineMode(connection), connection);
}

void copy_out(PGconn* connection) {
    print(PQexec(connection, "COPY orders TO STDOUT (FORMAT csv)"));
    for (char* line = nullptr; PQgetCopyData(connection, &line, 0) > 0; PQfreemem(line)) std::cout << line;
    print_pending(connection);
}

}  // namespace

int main(int count, char** arguments) try {
    if (count != 3) throw std::runtime_error("usage: session DSN QUERY");
    const Connection owner(PQconnectdb(arguments[1]), PQfinish);
    PGconn* connection = owner.get();
    require(PQstatus(connection) == CONNECTION_OK, connection);

    print(PQexec(connection,
                 "SELECT relname, attname, atttypid FROM pg_class c JOIN pg_attribute ON attrelid = c.oid"
                 " WHERE relnamespace = 'public'::regnamespace AND attnum > 0 ORDER BY relname, attnum"));
    for (int format : {text_format, binary_format}) {
        print(PQexecParams(connection, arguments[2], 0, nullptr, nullptr, nullptr, nullptr, format));
    }
    pass_parameters(connection);
    run_pipeline(connection);
    copy_out(connection);

    require(PQsendQuery(connection, "SELECT id FROM orders ORDER BY id; SHOW DateStyle"), connection);
    require(PQsetSingleRowMode(connection), connection);
    print_pending(connection);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
