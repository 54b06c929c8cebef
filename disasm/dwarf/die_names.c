/*
 * gcc gives no linkage name to a C++ function that is local to its unit. Its name is then put
 * together from its scopes and template arguments, in the demangler's spelling.
 */
#include "disasm/dwarf/die_names.h"

#include <inttypes.h>

#include "disasm/names.h"

/* Types may refer to themselves in corrupt DWARF. */
enum {
	MAX_DEPTH = 64,
	MAX_STEPS = 20000,
};

typedef struct {
	Units *units;
	GString *text;
	int depth, steps;
	Dwarf_Die
		*generic_call; /* the operator() of the lambda whose parameters are being written */
} Writer;

/* The longer first, where one holds another. */
static const struct {
	const char *by_gcc, *demangled, *literal_suffix;
} INTEGER_TYPES[] = {
	{ "long long unsigned int", "unsigned long long", "ull" },
	{ "long long int", "long long", "ll" },
	{ "long unsigned int", "unsigned long", "ul" },
	{ "long int", "long", "l" },
	{ "short unsigned int", "unsigned short", NULL },
	{ "short int", "short", NULL },
	{ "__int128 unsigned", "unsigned __int128", NULL },
	{ "unsigned int", "unsigned int", "u" },
	{ "int", "int", "" },
};

static void write_type(Writer *writer, Dwarf_Die *holder);
static void write_qualified(Writer *writer, Dwarf_Die die);

static void write_text(Writer *writer, const char *text)
{
	g_string_append(writer->text, text);
}

static void write_respelled(Writer *writer, const char *text)
{
	g_autoptr(GString) copy = g_string_new(text);

	for (size_t i = 0; i < G_N_ELEMENTS(INTEGER_TYPES); i++)
		g_string_replace(copy, INTEGER_TYPES[i].by_gcc, INTEGER_TYPES[i].demangled, 0);
	write_text(writer, copy->str);
}

/* Starts the next item of a list that began at `start`. */
static void write_comma(Writer *writer, size_t start)
{
	if (writer->text->len > start)
		write_text(writer, ", ");
}

static bool may_descend(Writer *writer)
{
	return writer->depth < MAX_DEPTH && writer->steps++ < MAX_STEPS;
}

/* The type that a DIE refers to, through typedefs. Fails for void. */
static bool find_type(Dwarf_Die *holder, Dwarf_Die *type)
{
	Dwarf_Die declaration = die_declaration(*holder);

	if (!die_follow(&declaration, DW_AT_type, type))
		return false;
	for (int i = 0; i < MAX_DEPTH && dwarf_tag(type) == DW_TAG_typedef; i++)
		if (!die_follow(type, DW_AT_type, type))
			return false;
	die_follow(type, DW_AT_signature, type);
	return true;
}

static void write_parameters(Writer *writer, Dwarf_Die *function)
{
	write_text(writer, "(");

	size_t start = writer->text->len;

	for (Dwarf_Die child = { 0 }; die_next_child(function, &child);) {
		Dwarf_Die holder = child, type;

		if (dwarf_tag(&child) != DW_TAG_formal_parameter ||
		    dwarf_hasattr_integrate(&child, DW_AT_artificial))
			continue;
		/* That a parameter itself is const is no part of a signature. */
		if (find_type(&child, &type) && dwarf_tag(&type) == DW_TAG_const_type)
			holder = type;
		write_comma(writer, start);
		write_type(writer, &holder);
	}
	write_text(writer, ")");
}

/* In the signature of a generic lambda, a type that was deduced is written as auto:N. */
static bool write_auto(Writer *writer, const Dwarf_Die *type)
{
	int number = 0;

	for (Dwarf_Die child = { 0 }; die_next_child(writer->generic_call, &child);) {
		Dwarf_Die deduced;

		if (dwarf_tag(&child) != DW_TAG_template_type_parameter)
			continue;
		number++;
		if (find_type(&child, &deduced) && deduced.addr == type->addr) {
			g_string_append_printf(writer->text, "auto:%d", number);
			return true;
		}
	}
	return false;
}

static const char *modifier_text(int tag)
{
	switch (tag) {
	case DW_TAG_pointer_type:
		return "*";
	case DW_TAG_reference_type:
		return "&";
	case DW_TAG_rvalue_reference_type:
		return "&&";
	case DW_TAG_const_type:
		return " const";
	case DW_TAG_volatile_type:
		return " volatile";
	default:
		return NULL;
	}
}

static void write_function_type(Writer *writer, Dwarf_Die *type, const char *modifier)
{
	write_type(writer, type);
	write_text(writer, " ");
	if (modifier)
		g_string_append_printf(writer->text, "(%s)", modifier);
	write_parameters(writer, type);
}

/* Writes the type that `holder` refers to. */
static void write_type(Writer *writer, Dwarf_Die *holder)
{
	Dwarf_Die type, inner;

	if (!find_type(holder, &type)) {
		write_text(writer, "void");
		return;
	}
	if (!may_descend(writer) || (writer->generic_call && write_auto(writer, &type)))
		return;

	int tag = dwarf_tag(&type);
	const char *modifier = modifier_text(tag);

	writer->depth++;
	if (modifier && find_type(&type, &inner) && dwarf_tag(&inner) == DW_TAG_subroutine_type) {
		write_function_type(writer, &inner, modifier);
	} else if (modifier) {
		write_type(writer, &type);
		write_text(writer, modifier);
	} else if (tag == DW_TAG_subroutine_type) {
		write_function_type(writer, &type, NULL);
	} else if (tag == DW_TAG_array_type) {
		write_type(writer, &type);
		write_text(writer, " []");
	} else if (tag == DW_TAG_base_type || tag == DW_TAG_unspecified_type) {
		write_respelled(writer, dwarf_diename(&type) ?: "?");
	} else {
		write_qualified(writer, type);
	}
	writer->depth--;
}

static void write_value(Writer *writer, Dwarf_Die *parameter)
{
	int64_t value = die_number(parameter, DW_AT_const_value);
	Dwarf_Die type;
	const char *name = find_type(parameter, &type) ? dwarf_diename(&type) : NULL;

	if (g_strcmp0(name, "bool") == 0) {
		write_text(writer, value ? "true" : "false");
		return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(INTEGER_TYPES); i++) {
		const char *suffix = INTEGER_TYPES[i].literal_suffix;

		if (suffix && g_strcmp0(name, INTEGER_TYPES[i].by_gcc) == 0) {
			g_string_append_printf(writer->text,
					       *suffix == 'u' ? "%" PRIu64 "%s" : "%" PRId64 "%s",
					       value, suffix);
			return;
		}
	}
	write_text(writer, "(");
	write_type(writer, parameter);
	g_string_append_printf(writer->text, ")%" PRId64, value);
}

/*
 * Returns how many arguments it wrote to the list that began at `start`. That is at most `wanted`,
 * since gcc lists those of a generic lambda twice.
 */
static size_t write_arguments(Writer *writer, Dwarf_Die *die, size_t start, size_t wanted)
{
	size_t count = 0;

	for (Dwarf_Die child = { 0 }; count < wanted && die_next_child(die, &child);) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_GNU_template_parameter_pack && may_descend(writer)) {
			writer->depth++;
			count += write_arguments(writer, &child, start, wanted - count);
			writer->depth--;
		} else if (tag == DW_TAG_template_type_parameter) {
			write_comma(writer, start);
			write_type(writer, &child);
			count++;
		} else if (tag == DW_TAG_template_value_parameter &&
			   dwarf_hasattr(&child, DW_AT_const_value)) {
			write_comma(writer, start);
			write_value(writer, &child);
			count++;
		}
	}
	return count;
}

/* Finds the list of template arguments that ends a name, and counts them. Or gives NULL. */
static const char *find_arguments(const char *name, size_t *count)
{
	int depth = 0;

	*count = 1;
	if (!g_str_has_suffix(name, ">"))
		return NULL;
	for (const char *next = name + strlen(name) - 1; next > name; next--) {
		depth += (*next == '>' || *next == ')') - (*next == '<' || *next == '(');
		*count += depth == 1 && *next == ',';
		if (depth == 0)
			return strcmp(name, "operator<=>") == 0 ? NULL : next;
	}
	return NULL;
}

static void write_own_name(Writer *writer, Dwarf_Die *die, const char *name)
{
	size_t count;
	const char *arguments = find_arguments(name, &count);

	if (!arguments) {
		/* Only a conversion operator has a type in its name. */
		(g_str_has_prefix(name, "operator ") ? write_respelled : write_text)(writer, name);
		return;
	}
	g_string_append_len(writer->text, name, arguments + 1 - name);

	size_t start = writer->text->len;

	/* gcc leaves out the DIEs of some arguments; then its own spelling must do. */
	if (write_arguments(writer, die, start, count) < count) {
		g_string_truncate(writer->text, start);
		write_respelled(writer, arguments + 1);
	} else {
		write_text(writer, g_str_has_suffix(writer->text->str, ">") ? " >" : ">");
	}
}

/* Finds the operator() of a class that is a lambda's. */
static bool find_lambda_call(Dwarf_Die *type, Dwarf_Die *call)
{
	if (dwarf_hasattr(type, DW_AT_name))
		return false;
	for (Dwarf_Die child = { 0 }; die_next_child(type, &child);) {
		if (g_str_has_prefix(dwarf_diename(&child) ?: "", "operator()")) {
			*call = child;
			return true;
		}
	}
	return false;
}

static uint64_t source_position(Dwarf_Die *die)
{
	return die_number(die, DW_AT_decl_line) << 32 | die_number(die, DW_AT_decl_column);
}

/* Lambdas are numbered within their function, in the order of the source. */
static size_t lambda_number(const Scopes *scopes, const Scope *function, Dwarf_Die *lambda)
{
	size_t count, number = 1;
	const Scope *all = scopes_list(scopes, &count);

	if (!function || function->tag != DW_TAG_subprogram)
		return number;
	for (const Scope *scope = function + 1;
	     scope < all + count && scope->position < function->end; scope++) {
		Dwarf_Die die = scopes_die(scopes, scope), call;

		number += scopes_parent(scopes, scope) == function &&
			  find_lambda_call(&die, &call) &&
			  source_position(&die) < source_position(lambda);
	}
	return number;
}

static void write_lambda(Writer *writer, Dwarf_Die *call, size_t number)
{
	Dwarf_Die *outer_call = writer->generic_call;

	write_text(writer, "{lambda");
	writer->generic_call = call;
	write_parameters(writer, call);
	writer->generic_call = outer_call;
	g_string_append_printf(writer->text, "#%zu}", number);
}

/* The units that dwz makes have no language, but of C they hold nothing that is in a scope. */
static bool has_qualified_names(Dwarf_Die *die)
{
	int language = die_language(die);

	return language < 0 || language_is_cplusplus(language);
}

static void write_qualified(Writer *writer, Dwarf_Die die)
{
	int tag = dwarf_tag(&die);
	const char *symbol = tag == DW_TAG_subprogram ? die_symbol(&die) : NULL;

	if (symbol) {
		g_autofree char *name = name_from_symbol(symbol);

		write_text(writer, name);
		return;
	}
	die = die_declaration(die);

	const char *name = dwarf_diename(&die);

	if (!has_qualified_names(&die) || !may_descend(writer)) {
		write_text(writer, name ?: "");
		return;
	}

	const Scopes *scopes = unit_scopes(units_holding(writer->units, die.cu));
	const Scope *outer = scopes_around(scopes, &die);
	Dwarf_Die call;

	writer->depth++;
	/* An external function that has no linkage name is extern "C". */
	if (outer && !(outer->tag == DW_TAG_namespace && dwarf_hasattr(&die, DW_AT_external) &&
		       !strchr(name ?: "", '<'))) {
		write_qualified(writer, scopes_die(scopes, outer));
		write_text(writer, "::");
	}
	if (name)
		write_own_name(writer, &die, name);
	else if (tag == DW_TAG_namespace)
		write_text(writer, "(anonymous namespace)");
	else if (find_lambda_call(&die, &call))
		write_lambda(writer, &call, lambda_number(scopes, outer, &die));
	else if (writer->depth > 1)
		write_text(writer, "{unnamed type#1}");
	writer->depth--;
}

char *die_function_name(Units *units, Dwarf_Die *die)
{
	Writer writer = { .units = units, .text = g_string_new(NULL) };

	write_qualified(&writer, *die);
	return g_string_free(writer.text, writer.text->len == 0);
}
