/* A real PostgreSQL, on a free loopback port, since Java's driver knows no unix socket. */
#ifndef SUPPORT_POSTGRES_H
#define SUPPORT_POSTGRES_H

/* psql, printing bare values and stopping at the first error. */
#define PSQL "psql", "-XqAt", "--set=ON_ERROR_STOP=1"

/* Starts an empty database and sets the PG* variables, so that every client finds it. */
void postgres_start(void);

/* Runs statements that must succeed, and returns their output. */
const char *postgres_query(const char *sql);

#endif
