package planner

import (
	"cmp"
	"crypto/rand"
	"regexp"
	"slices"
	"strings"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/scram"
)

// maxUsers bounds what each change of users writes to the journal.
const maxUsers = 10_000

func (p *planner) access(statement ast.AccessStatement) (plan.Statement, error) {
	alter := &plan.Alter{Catalog: p.Catalog, Access: p.Catalog.Access().Clone()}
	switch s := statement.(type) {
	case *ast.CreateUser:
		return alter, p.createUser(alter.Access, s)
	case *ast.AlterUser:
		return alter, p.alterUser(alter.Access, s)
	case *ast.DropUser:
		return alter, p.dropUsers(alter.Access, s)
	case *ast.SetSecret:
		return alter, p.setSecret(alter.Access, s)
	case *ast.DropSecret:
		return alter, p.dropSecrets(alter.Access, s)
	}
	return p.grant(statement.(*ast.Grant))
}

func (p *planner) user(ref ast.UserRef) (catalog.UserID, error) {
	if ref.Name == "" {
		return p.User, nil
	}
	if u := p.Catalog.Access().UserNamed(ref.Name); u != nil {
		return u.ID, nil
	}
	return 0, sql.Errorf(sql.UndefinedObject, ref.Pos, "role %q does not exist", ref.Name)
}

func checkUserName(a *catalog.Access, name ast.Ident) error {
	switch {
	case name.Name == "public" || name.Name == "none" || strings.HasPrefix(name.Name, "pg_"):
		return sql.Errorf(sql.ReservedName, name.Pos, "role name %q is reserved", name.Name)
	case a.UserNamed(name.Name) != nil:
		return sql.Errorf(sql.DuplicateObject, name.Pos, "role %q already exists", name.Name)
	}
	return nil
}

func (p *planner) createUser(a *catalog.Access, s *ast.CreateUser) error {
	if err := checkUserName(a, s.Name); err != nil {
		return err
	}
	if len(a.Users) >= maxUsers {
		return sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "a server can have at most %d users", maxUsers)
	}
	a.Users, a.NextUser = append(a.Users, catalog.User{ID: a.NextUser, Name: s.Name.Name}), a.NextUser+1
	return p.setUserOptions(a, &a.Users[len(a.Users)-1], s.UserOptions)
}

func (p *planner) alterUser(a *catalog.Access, s *ast.AlterUser) error {
	id, err := p.user(s.User)
	if err != nil {
		return err
	}
	if id != p.User || s.Admin != nil || s.Login != nil || s.RenameTo.Name != "" { // all may change their own password
		if err := p.Catalog.CheckAdmin(p.User, "alter role"); err != nil {
			return err
		}
	}
	u, wasOpen := a.User(id), a.Open()
	if s.RenameTo.Name != "" {
		if id == p.User {
			return sql.Errorf(sql.FeatureNotSupported, s.User.Pos, "session user cannot be renamed")
		}
		err, u.Name = checkUserName(p.Catalog.Access(), s.RenameTo), s.RenameTo.Name
	}
	if err = cmp.Or(err, p.setUserOptions(a, u, s.UserOptions)); err != nil {
		return err
	}
	if id == catalog.Administrator && (!u.Admin || !u.Login || u.Name != catalog.AdministratorName || a.Open() && !wasOpen) {
		return bind.Unsupported(s.User.Pos, "taking the name, the rights or the password of user "+catalog.AdministratorName+" away",
			"It is the way back into a server. Give it a password that nobody uses.")
	}
	return nil
}

var md5Hash = regexp.MustCompile(`^md5[0-9a-f]{32}$`)

func (p *planner) setUserOptions(a *catalog.Access, u *catalog.User, o ast.UserOptions) error {
	u.Admin, u.Login = *cmp.Or(o.Admin, &u.Admin), *cmp.Or(o.Login, &u.Login)
	if o.Password == nil {
		return nil
	}
	switch verifier, hashed := scram.Parse(*o.Password); {
	case *o.Password == "", hashed && verifier.Accepts(""):
		u.Verifier = ""
	case hashed:
		u.Verifier = verifier.String()
	case strings.HasPrefix(*o.Password, scram.Prefix):
		return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "the hashed password is damaged, or has over %d iterations", scram.MaxIterations)
	case md5Hash.MatchString(*o.Password):
		return bind.Unsupported(sql.NoPos, "a password hashed with MD5", "Give the password itself, or its SCRAM-SHA-256 verifier.")
	default:
		u.Verifier = scram.New(*o.Password).String()
	}
	if a.Decoy = cmp.Or(a.Decoy, rand.Text()); a.Open() && u.Verifier != "" {
		p.notices = append(p.notices, sql.Notice{
			Warning: true, Code: sql.Warning, Message: "anyone on this machine can still connect as the administrator, who has no password",
			Hint: "Start the server with FRESHET_PASSWORD, or ALTER USER " + catalog.AdministratorName + " PASSWORD '...'.",
		})
	}
	return nil
}

func (p *planner) dropUsers(a *catalog.Access, s *ast.DropUser) error {
	for _, name := range s.Names {
		id, err := p.user(name)
		switch {
		case err != nil && s.IfExists:
			p.skip(sql.SuccessfulCompletion, err)
			continue
		case err != nil:
			return err
		case id == p.User:
			return sql.Errorf(sql.ObjectInUse, name.Pos, "current user cannot be dropped")
		case id == catalog.Administrator:
			return sql.Errorf(sql.DependentObjectsStillExist, name.Pos, "cannot drop role %s because it is required by the database system", name.Name)
		}
		if holdings := p.holdings(id); holdings != nil {
			return sql.Errorf(sql.DependentObjectsStillExist, name.Pos, "role %q cannot be dropped because some objects depend on it", name.Name).
				WithDetail("%s", strings.Join(holdings, "\n")).
				WithHint("REVOKE its privileges, and drop its objects or ALTER them with OWNER TO. To lock it out at once, use ALTER USER ... NOLOGIN.")
		}
		a.Users = slices.DeleteFunc(a.Users, func(u catalog.User) bool { return u.ID == id })
	}
	return nil
}

// holdings describes what a user owns or has been granted.
func (p *planner) holdings(user catalog.UserID) (lines []string) {
	note := func(object string, rights catalog.Rights) {
		if rights.Owner == user {
			lines = append(lines, "owner of "+object)
		} else if slices.ContainsFunc(rights.Grants, func(g catalog.Grant) bool { return g.To == user }) {
			lines = append(lines, "privileges for "+object)
		}
	}
	for _, schema := range p.Catalog.Schemas() {
		note("schema "+schema, p.Catalog.SchemaRights(schema))
	}
	for _, r := range p.Catalog.Relations() {
		if r.Kind != catalog.Index {
			note(string(r.Kind)+" "+r.DisplayName(), p.Catalog.RightsOf(r))
		}
	}
	return lines
}
